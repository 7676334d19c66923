//! Core to the macro-parallel IR.
