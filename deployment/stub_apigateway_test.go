package deployment_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// apiGateway keeps each thing under its path, and checks nothing. The sandbox does not serve the service's own API.
type apiGateway struct {
	mu     sync.Mutex
	things map[string]object
	serial int
}

func (g *apiGateway) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/restapis") {
			next.ServeHTTP(w, r)
			return
		}
		given := object{}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &given)
		g.mu.Lock()
		defer g.mu.Unlock()
		thing := g.serve(r.Method, r.URL.Path, given)
		if thing == nil {
			w.Header().Set("X-Amzn-Errortype", "NotFoundException")
			w.WriteHeader(http.StatusNotFound)
			thing = object{}
		}
		_ = json.NewEncoder(w).Encode(thing)
	})
}

func (g *apiGateway) serve(method, path string, given object) object {
	switch {
	case method == http.MethodPost:
		g.serial++
		name, named := given["stageName"].(string)
		if !named {
			name = fmt.Sprint("id", g.serial)
		}
		if api, _, isResource := strings.Cut(path, "/resources/"); isResource {
			path = api + "/resources"
		}
		given["id"] = name
		given["rootResourceId"] = "root"
		g.things[path+"/"+name] = given
		return given
	case method == http.MethodPut:
		g.things[path] = given
	case method == http.MethodDelete:
		defer delete(g.things, path)
	case strings.HasSuffix(path, "s"):
		var items []object
		for _, key := range slices.Sorted(maps.Keys(g.things)) {
			if name, under := strings.CutPrefix(key, path+"/"); under && !strings.Contains(name, "/") {
				items = append(items, g.things[key])
			}
		}
		return object{"item": items}
	}
	return g.things[path]
}
