package inventory

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// Shard is one of Count parts of a fleet. Index counts from 0.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// ParseShard reads "I/N".
func ParseShard(text string) (*Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if indexErr != nil || countErr != nil {
		return nil, fmt.Errorf("%q is not a shard: write I/N, such as 0/4", text)
	}
	shard := &Shard{Index: index, Count: count}
	if err := shard.validate(); err != nil {
		return nil, err
	}
	return shard, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

func (s Shard) validate() error {
	if s.Index < 0 || s.Index >= s.Count {
		return fmt.Errorf("there is no shard %s: in I/N, I counts from 0 and is less than N", s)
	}
	return nil
}

// has depends on the name alone, so a member stays in its shard while others come and go.
func (s Shard) has(name string) bool {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint32(sum[:]))%int64(s.Count) == int64(s.Index)
}
