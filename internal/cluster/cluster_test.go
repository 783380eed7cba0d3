package cluster

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tfreplan/tfreplan/pkg/renew"
)

func TestRejects(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := map[string]int{"Bearer alive": http.StatusOK, "Bearer weak": http.StatusForbidden, "Bearer moved": http.StatusFound}[r.Header.Get("Authorization")]
		if status == 0 || r.URL.Path != "/api" {
			status = http.StatusUnauthorized
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for name, c := range map[string]struct {
		access renew.Access
		want   bool
	}{
		"a live token":            {renew.Access{Host: server.URL + "/", CA: ca, Token: "alive"}, false},
		"a revoked one":           {renew.Access{Host: server.URL, CA: ca, Token: "revoked"}, true},
		"a host with no scheme":   {renew.Access{Host: strings.TrimPrefix(server.URL, "https://"), CA: ca, Token: "revoked"}, true},
		"one with few rights":     {renew.Access{Host: server.URL, CA: ca, Token: "weak"}, false},
		"a redirect":              {renew.Access{Host: server.URL, CA: ca, Token: "moved"}, false},
		"a server that is a fake": {renew.Access{Host: server.URL, Token: "revoked"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Rejects(t.Context(), c.access); got != c.want {
				t.Errorf("got %v", got)
			}
		})
	}
}
