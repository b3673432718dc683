// Shared by the models. All of them take memory to be sequentially consistent.

// An assertion with a name, which Spin prints if it fails. The name is a variable that stays zero.
#define PROPERTY hidden byte
#define check(name, condition) assert(name || (condition))
