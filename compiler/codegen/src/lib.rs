//! The macro-parallel IR to loop nests, and their execution.
