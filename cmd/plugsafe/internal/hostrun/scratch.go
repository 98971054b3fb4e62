package hostrun

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// A folder holds a run's temporary files. A wrapper such as sudo may start the
// host as another user, so anyone can open them. But nobody else can list the
// folder, and the files' names, which only the host is told, cannot be guessed.
type folder struct {
	path string
	err  error // why there is none
}

func newFolder() (f folder) {
	// TMPDIR comes last, since it is often closed to other users. /dev/shm is memory.
	parents := []string{"/dev/shm", "/tmp", os.TempDir()}
	if runtime.GOOS == "windows" {
		parents = []string{os.TempDir()}
	}
	for _, parent := range parents {
		f.path, f.err = os.MkdirTemp(parent, "plugsafe-")
		if f.err == nil {
			f.err = os.Chmod(f.path, 0o711)
			break
		}
	}
	return f
}

// newName returns the path for a new file.
func (f folder) newName() (string, error) {
	name := make([]byte, 12)
	_, err := rand.Read(name)
	return filepath.Join(f.path, hex.EncodeToString(name)), errors.Join(f.err, err)
}

func (f folder) remove() { _ = os.RemoveAll(f.path) }

// A scratch is a file for a log that the user did not ask for. The host must be
// able to open it: if it cannot, it writes that log to the user's screen.
type scratch struct {
	*os.File
	path string
}

func newScratch(program string, temp folder) (scratch, error) {
	if s, ok := namelessScratch(program); ok {
		return s, nil
	}
	path, err := temp.newName()
	if err != nil {
		return scratch{}, err
	}
	f, err := os.Create(path)
	if err != nil {
		return scratch{}, err
	}
	if runtime.GOOS == "windows" {
		// A batch file cannot append to a file that another process has open for writing.
		return scratch{f, path}, f.Close()
	}
	return scratch{f, path}, f.Chmod(0o666)
}
