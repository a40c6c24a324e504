package preview

// Redirection is for the fuzz test.
var Redirection = redirection
