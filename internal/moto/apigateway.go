package moto

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
)

func (f *front) apiMends() map[string]mend {
	read := func(c *call) reply { return f.overlaid(c.path(), c.forward()) }
	list := func(member string, ids ...string) mend {
		return func(c *call) reply {
			return c.forward().edited(func(body object) {
				for _, item := range slices.Concat(objects(body[member]), objects(body["items"])) {
					for _, id := range ids {
						if name, ok := item[id].(string); ok {
							maps.Copy(item, f.overlays[c.path()+"/"+escape(name)])
						}
					}
				}
			})
		}
	}
	return map[string]mend{
		"apigateway:PutRestApi":    putRestAPI,
		"apigateway:TagResource":   f.retag,
		"apigateway:UntagResource": f.retag,
		"apigateway:GetRestApi":    read,
		"apigateway:GetRestApis":   list("item", "id"),
		"apigateway:GetStage":      read,
		"apigateway:GetStages":     list("item", "stageName"),
		"apigateway:DeleteStage":   f.forget,
		"apigateway:CreateStage": func(c *call) reply {
			if c.get(c.path() + "/" + escape(c.text("stageName"))).ok() {
				return c.refuse(http.StatusConflict, "ConflictException", "Stage already exists")
			}
			return c.forward()
		},
		// Version 2 has no way to change a stage.
		"apigateway:UpdateStage": func(c *call) reply {
			if !strings.HasPrefix(c.path(), "/v2/") {
				return c.forward()
			}
			return f.amend(c, c.path(), func(live, changes object) {
				for name, value := range c.Input {
					changes[name] = value
					if members, ok := value.(object); ok {
						merged := child(live, name)
						maps.Copy(merged, members)
						maps.DeleteFunc(merged, func(_ string, member any) bool { return member == "" })
						changes[name] = merged
					}
				}
			})
		},
		"apigateway:DeleteAccessLogSettings": func(c *call) reply {
			return f.amend(c, strings.TrimSuffix(c.path(), "/accesslogsettings"), func(_, changes object) { changes["accessLogSettings"] = nil })
		},
		"apigateway:DeleteRouteSettings": func(c *call) reply {
			stage, _, _ := strings.Cut(c.path(), "/routesettings/")
			return f.amend(c, stage, func(live, changes object) {
				delete(child(live, "routeSettings"), c.Labels[2])
				changes["routeSettings"] = live["routeSettings"]
			})
		},
	}
}

// escape writes a path's segment as the SDK does.
func escape(segment string) string { return strings.ReplaceAll(url.QueryEscape(segment), "+", "%20") }

func (f *front) overlaid(path string, out reply) reply {
	return out.edited(func(body object) { maps.Copy(body, f.overlays[path]) })
}

// amend changes the front's overlay of a resource that moto has, and answers with the two together.
func (f *front) amend(c *call, path string, change func(live, changes object)) reply {
	live := f.overlaid(path, c.get(path))
	if live.ok() {
		change(live.object(), f.overlay(path))
	}
	return f.overlaid(path, live)
}

// retag serves the tags of REST APIs and of both kinds of stage, which moto cannot change.
func (f *front) retag(c *call) reply {
	_, path, _ := strings.Cut(c.Labels[0], "::")
	if strings.HasPrefix(path, "/apis/") {
		if !strings.Contains(path, "/stages/") {
			return c.forward()
		}
		path = "/v2" + path
	}
	segments := strings.Split(path, "/")
	segments[len(segments)-1] = escape(segments[len(segments)-1])
	return f.amend(c, strings.Join(segments, "/"), func(live, changes object) {
		tags := child(live, "tags")
		maps.Copy(tags, child(c.Input, "tags"))
		for _, key := range c.http.URL.Query()["tagKeys"] {
			delete(tags, key)
		}
		changes["tags"] = tags
	})
}

// putRestAPI relabels Swagger 2, which SAM writes, as OpenAPI 3: the part that moto reads is the same in both.
func putRestAPI(c *call) reply {
	node, err := template.Parse("the definition", c.body)
	definition, isMap := node.Value().(object)
	if err != nil || !isMap {
		return c.refuse(http.StatusBadRequest, "BadRequestException", "Invalid OpenAPI input.")
	}
	query := c.http.URL.Query()
	if definition["swagger"] != nil {
		delete(definition, "swagger")
		definition["openapi"] = "3.0.1"
		query.Del("failonwarnings")
	}
	for _, methods := range child(definition, "paths") {
		if methods, ok := methods.(object); ok && methods["x-amazon-apigateway-any-method"] != nil {
			methods["any"] = methods["x-amazon-apigateway-any-method"]
			delete(methods, "x-amazon-apigateway-any-method")
			query.Del("failonwarnings")
		}
	}
	return c.send(http.MethodPut, c.path()+"?"+query.Encode(), encode(definition))
}
