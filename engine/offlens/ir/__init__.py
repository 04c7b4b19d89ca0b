"""Reading, analysing and instrumenting LLVM IR."""
