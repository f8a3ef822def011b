package kube

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// never is the year 10000 in Unix time, from which on a time cannot be written as JSON.
const never = 253402300800

// Expiry returns when a config's token or client certificate runs out, whichever is first. It is zero where
// they do not say, as with an opaque token or a plugin. Nothing is verified.
func Expiry(config *rest.Config) time.Time {
	var ends []time.Time
	if parts := strings.Split(config.BearerToken, "."); len(parts) == 3 {
		var claims struct {
			Expiry int64 `json:"exp"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Expiry > 0 && claims.Expiry < never {
			ends = append(ends, time.Unix(claims.Expiry, 0).UTC())
		}
	}
	if loaded := rest.CopyConfig(config); rest.LoadTLSFiles(loaded) == nil {
		if chain, err := cert.ParseCertsPEM(loaded.CertData); err == nil {
			ends = append(ends, chain[0].NotAfter)
		}
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}
