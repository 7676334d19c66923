//! Syntax tree to core: names, types and specialisation.
