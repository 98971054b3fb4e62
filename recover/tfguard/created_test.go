package tfguard

import (
	"reflect"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func TestSettleStartsFromThePlan(t *testing.T) {
	type object = map[string]any
	unknown := packed{0xd4, 0, 0}
	pack := func(value any) packed {
		data, err := msgpack.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	planned := object{
		"id": unknown, "arn": unknown, "status": unknown, "name": "jobs", "password_wo": nil, "tags": object{}, "empty": []any{},
		"rule": []any{object{"id": unknown, "key_wo": nil}, nil},
	}
	actual := object{
		"id": "q-1", "arn": unknown, "status": object{"code": "new", "since": unknown}, "name": "JOBS", "password_wo": "hunter2",
		"rule": []any{object{"id": "r-1", "key_wo": "hunter3"}, nil},
	}
	want := object{
		"id": "q-1", "arn": nil, "status": object{"code": "new", "since": nil}, "name": "jobs", "password_wo": nil, "tags": object{}, "empty": []any{},
		"rule": []any{object{"id": "r-1", "key_wo": nil}, nil},
	}
	var got object
	if err := msgpack.Unmarshal(settle(pack(planned), pack(actual)), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}
