//! Index sets, dependences and space-time mappings of systems.
