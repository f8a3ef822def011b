package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
)

// etcd is the store that all servers of a pool share, spoken to through its JSON gateway.
type etcd struct {
	*child
	url    string
	client *http.Client
}

type keyValue struct {
	Key         []byte `json:"key"`
	Value       []byte `json:"value,omitempty"`
	ModRevision int64  `json:"mod_revision,string,omitempty"`
}

type keyRange struct {
	Key      []byte `json:"key"`
	RangeEnd []byte `json:"range_end,omitempty"`
	KeysOnly bool   `json:"keys_only,omitempty"`
}

// etcdAnswer has the fields of the range and put responses that the sandbox reads.
type etcdAnswer struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header"`
	Pairs []keyValue `json:"kvs"`
}

func startEtcd(ctx context.Context, dir string) (*etcd, error) {
	clientPort, clientErr := freePort()
	peerPort, peerErr := freePort()
	if err := errors.Join(clientErr, peerErr); err != nil {
		return nil, err
	}
	e := &etcd{
		url:    "http://127.0.0.1:" + clientPort,
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}},
	}
	peer := "http://127.0.0.1:" + peerPort
	var err error
	e.child, err = startDaemon(ctx, dir, "etcd", []string{
		"--data-dir=" + filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls=" + e.url, "--advertise-client-urls=" + e.url,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}, func() bool {
		_, err := e.list(ctx, "/ready", true)
		return err == nil
	})
	return e, err
}

// list returns the keys under folder.
func (e *etcd) list(ctx context.Context, folder string, keysOnly bool) ([]keyValue, error) {
	// '0' is the byte after '/'.
	answer, err := e.call(ctx, "range", keyRange{Key: []byte(folder + "/"), RangeEnd: []byte(folder + "0"), KeysOnly: keysOnly})
	return answer.Pairs, err
}

func (e *etcd) put(ctx context.Context, pair keyValue) (revision int64, err error) {
	answer, err := e.call(ctx, "put", keyValue{Key: pair.Key, Value: pair.Value})
	return answer.Header.Revision, err
}

func (e *etcd) delete(ctx context.Context, key []byte) error {
	_, err := e.call(ctx, "deleterange", keyRange{Key: key})
	return err
}

func (e *etcd) call(ctx context.Context, method string, request any) (answer etcdAnswer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return answer, err
	}
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("etcd %s: %s: %s", method, resp.Status, body)
	}
	return answer, json.Unmarshal(body, &answer)
}
