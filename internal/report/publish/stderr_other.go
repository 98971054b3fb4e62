//go:build !unix

package publish

import (
	"io"
	"os"
)

func harmless(f *os.File) io.Writer { return f }
