//! The hyper-stack, workers, tables and collectives that compiled code calls.
