package cli

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// newReportPath returns an unused name in the user's state folder. The names sort by time.
func newReportPath(command string) (string, error) {
	folder, err := stateFolder()
	if err == nil {
		folder = filepath.Join(folder, "fleetsweep")
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("no folder for the report (%w): name a file with --report", err)
	}
	stamp, unique := time.Now().UTC().Format("20060102-150405"), strings.ToLower(rand.Text()[:5])
	return filepath.Join(folder, stamp+"-"+command+"-"+unique+".json"), nil
}

func stateFolder() (string, error) {
	if folder := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(folder) {
		return folder, nil
	}
	if runtime.GOOS == "windows" {
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
