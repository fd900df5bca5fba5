//! Every module that the project ships, through Intel's kernel compiler.
