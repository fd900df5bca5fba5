//! The Level Zero C ABI and a function table that is filled at run time.
