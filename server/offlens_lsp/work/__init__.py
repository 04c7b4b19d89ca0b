"""Everything that compiles or runs: it happens in child processes, which never outlive their job."""
