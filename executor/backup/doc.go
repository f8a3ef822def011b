// Package backup saves objects before they are deleted or changed, and works out how to bring them back. It reads
// and writes files, and never talks to a cluster.
//
// An archive is a tar file that only grows. Its first entry is a header in plain JSON. Every other entry is a part:
// records of one member as JSON lines, compressed with gzip and encrypted with age. Each part is a whole age file, so
// an archive can be read up to its last complete part, whenever its writer was killed.
package backup
