"""AOTInductor, which compiles an exported program into a package for C++."""
