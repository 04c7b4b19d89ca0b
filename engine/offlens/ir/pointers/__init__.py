"""Works out, for the whole program, which objects each pointer may point to and each instruction may touch."""
