//go:build !unix

package core

import (
	"errors"
	"os"
)

func dialAsker(string) (*os.File, error) { return nil, errors.ErrUnsupported }
