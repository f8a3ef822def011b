package render

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/term"
)

// Terminal is what a stream can show. The zero value is a file or a pipe.
type Terminal struct {
	// Live says that lines can be drawn again in place.
	Live, Color   bool
	Width, Height int
}

// Detect looks at a stream, and at TERM and NO_COLOR.
func Detect(w io.Writer) Terminal {
	file, ok := w.(*os.File)
	if !ok {
		return Terminal{}
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return Terminal{}
	}
	// The old Windows console prints escapes as text, and sets neither variable.
	oldConsole := runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" && os.Getenv("TERM") == ""
	live := os.Getenv("TERM") != "dumb" && !oldConsole
	return Terminal{Live: live, Color: live && os.Getenv("NO_COLOR") == "", Width: width, Height: height}
}

// tone is an ANSI color or style. Only the basic colors are used, so that the terminal's theme holds.
type tone string

const (
	plain   tone = ""
	bold    tone = "1"
	faint   tone = "2"
	red     tone = "31"
	green   tone = "32"
	yellow  tone = "33"
	magenta tone = "35"
	cyan    tone = "36"
)

// toneOf colors an outcome, a decision's action, or a label in a summary.
func toneOf(word string) tone {
	switch word {
	case "failed", "stuck", "unreachable":
		return red
	case "blocked", "unplanned", "pending", "withheld", "unseen", "warning", "differs", statusUnknown:
		return yellow
	case "forced", "bypassed", "force", "bypass", "leave", "left", lostLabel, statusIfForced:
		return magenta
	case "planned", "cascade", "delete", "release", "mark", "create", "revert", "same":
		return cyan
	case "deleted", "restored", "changed", "clean", "kept", "released", "marked", "keep":
		return green
	case "skipped", "note":
		return faint
	default:
		return plain
	}
}

// palette says whether there is color.
type palette bool

func (color palette) paint(t tone, s string) string {
	if !color || t == plain || s == "" {
		return s
	}
	return "\x1b[" + string(t) + "m" + s + "\x1b[0m"
}
