// Package cluster makes the one request that tfreplan ever sends to a cluster itself: it asks
// whether a token is still accepted.
package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"time"

	"github.com/tfreplan/tfreplan/pkg/renew"
)

const timeout = 5 * time.Second

// Rejects reports whether a cluster answers 401 to a token. It is false for any other answer, and for none.
func Rejects(ctx context.Context, access renew.Access) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	host := access.Host
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	// This lists the API's versions, which needs no right but a login.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(host, "/")+"/api", nil)
	if err != nil {
		return false
	}
	request.Header.Set("Authorization", "Bearer "+access.Token)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM([]byte(access.CA)) {
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	// Unlike a client, a transport follows no redirect, so the token goes nowhere else.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusUnauthorized
}
