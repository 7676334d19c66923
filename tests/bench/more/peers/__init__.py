"""One module for each system that Crystal is compared with. ../../README.md has the rules."""
