//! Tests of parsing and of errors. The conformance files in `files/ptx` test the results.
