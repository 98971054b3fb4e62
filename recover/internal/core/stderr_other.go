//go:build !unix

package core

import (
	"io"
	"os"
)

func harmless(f *os.File) io.Writer { return f }
