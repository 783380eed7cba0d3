package applylog

import "strings"

// trigger is the resource and event for which an action is invoked.
type trigger struct {
	Resource struct{ Addr string }
	Event    string `json:"trigger_event"`
}

// eventNames turns the log's AfterCreate into the after_create of configurations and plans.
var eventNames = strings.NewReplacer("Before", "before_", "After", "after_")

func (t trigger) String() string {
	if t.Resource.Addr == "" {
		return ""
	}
	return strings.ToLower(eventNames.Replace(t.Event)) + " of " + t.Resource.Addr
}
