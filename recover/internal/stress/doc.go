// Package stress holds the tests that take minutes. Run them with "make stress".
package stress
