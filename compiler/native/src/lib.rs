//! The loop IR to native code.
