package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/rs/zerolog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxKeyFileSize bounds a file of keys. It has room for 500 of the longest kind.
const maxKeyFileSize = 1 << 20

// Keys says who can read an archive. The zero value is the user's own key, which is made when it is first needed.
type Keys struct {
	// Recipients are age public keys, or files of them. If there are any, no private key is needed to save.
	Recipients []string
	// File has age private keys. The default is fleetsweep/backup.key in the user's config folder.
	File string
}

// KeyFile returns the path of the private keys.
func (k Keys) KeyFile() (string, error) {
	if k.File != "" {
		return k.File, nil
	}
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the backup key (%w): pass --backup-key or --backup-recipient", err)
	}
	return filepath.Join(folder, "fleetsweep", "backup.key"), nil
}

// Identities reads the private keys.
func (k Keys) Identities() ([]age.Identity, error) {
	path, err := k.KeyFile()
	if err != nil {
		return nil, err
	}
	text, err := readKeyFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the backup key (%w): name the file of the private key with --backup-key", err)
	}
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		// The parser's error is left out, since it may quote the file.
		return nil, fmt.Errorf("%s is not a file of age private keys, which start with AGE-SECRET-KEY-: name another with --backup-key", path)
	}
	return identities, nil
}

// Check reports whether the recipients, if there are any, can be used.
func (k Keys) Check() error {
	_, err := k.namedRecipients()
	return err
}

func (k Keys) namedRecipients() (all []age.Recipient, _ error) {
	// No error quotes a value, which may be a private key that was pasted by mistake.
	for i, text := range k.Recipients {
		var err error
		if strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") {
			return nil, fmt.Errorf("backup recipient %d is a private key: give its public key, which `age-keygen -y` prints", i+1)
		}
		if !strings.HasPrefix(text, "age1") {
			if text, err = readKeyFile(text); err != nil {
				return nil, fmt.Errorf("backup recipient %d is neither an age public key, which starts with age1, nor a file of them: %w", i+1, err)
			}
		}
		recipients, err := age.ParseRecipients(strings.NewReader(text)) //nolint:staticcheck // teams have X25519 keys too
		if err != nil {
			return nil, fmt.Errorf("backup recipient %d is not a valid age public key, or a file of only those: copy it again from `age-keygen -y`", i+1)
		}
		all = append(all, recipients...)
	}
	if len(all) > 0 {
		if _, err := age.Encrypt(io.Discard, all...); err != nil {
			return nil, fmt.Errorf("the backup recipients cannot be used together (%w): use keys of one kind", err)
		}
	}
	return all, nil
}

// recipients returns whom an archive in the folder is encrypted for.
func (k Keys) recipients(ctx context.Context, folder string) (recipients []age.Recipient, _ error) {
	if len(k.Recipients) > 0 {
		return k.namedRecipients()
	}
	path, err := k.KeyFile()
	if err != nil {
		return nil, err
	}
	if isSameFile(filepath.Dir(path), folder) {
		return nil, fmt.Errorf("the key %s would lie beside the backup that it opens: choose another folder for --report or --backup-key", path)
	}
	if _, err := os.Stat(path); err != nil {
		if err := makeKey(ctx, path); err != nil {
			return nil, fmt.Errorf("cannot make a backup key (%w): pass --backup-key or --backup-recipient", err)
		}
	}
	identities, err := k.Identities()
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient())
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient())
		}
	}
	// A file may hold older keys too, to read older archives.
	return recipients[:min(1, len(recipients))], err
}

// makeKey writes a key, whole or not at all. If another process makes one first, that one stays.
func makeKey(ctx context.Context, path string) error {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = fmt.Fprintf(temp, "# This key opens fleetsweep's backups. Keep it secret.\n# public key: %s\n%s\n", identity.Recipient(), identity)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	syncFolderOf(path)
	syncFolderOf(filepath.Dir(path))
	zerolog.Ctx(ctx).Warn().Str("key", path).
		Msg("Made a key for backups. Nothing can be restored without it: if this machine does not last, pass --backup-recipient.")
	return nil
}

// readKeyFile returns a file's text without the spaces around its lines, which age would refuse.
func readKeyFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxKeyFileSize+1))
	if len(data) > maxKeyFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxKeyFileSize>>20)
	}
	var text strings.Builder
	for line := range strings.Lines(string(data)) {
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	return text.String(), err
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
