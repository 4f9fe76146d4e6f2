"""Write a plan as a C function, with the vector extensions that clang and GCC share."""
