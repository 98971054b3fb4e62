package explain

// ReadUpTo is Read with another limit on the unpacked size.
var ReadUpTo = read
