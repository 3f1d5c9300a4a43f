package wire

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"
)

// Doc is a reply, or a structure within one, keyed by the names used on the wire. Values are
// scalars, times, Docs, and slices of those. Nil values, empty strings and zero times are left out.
type Doc map[string]any

// Text is a string that is sent even when it is empty.
type Text string

// Error is a failure as AWS reports it.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Protocol is one of AWS's ways of encoding calls.
type Protocol int

// The protocols, and the services that speak them.
const (
	EC2   Protocol = iota // EC2
	Query                 // IAM, STS
	JSON                  // SQS, SSM, Pricing, KMS
	REST                  // EKS
)

// Reply writes the answer to one call.
type Reply struct {
	Protocol  Protocol
	Action    string
	RequestID string
}

// Write sends a successful result.
func (r Reply) Write(w http.ResponseWriter, result Doc) {
	switch r.Protocol {
	case EC2:
		body := Doc{"requestId": r.RequestID}
		maps.Copy(body, result)
		r.sendXML(w, http.StatusOK, r.Action+"Response", body)
	case Query:
		if result == nil {
			result = Doc{}
		}
		r.sendXML(w, http.StatusOK, r.Action+"Response", Doc{r.Action + "Result": result, "ResponseMetadata": Doc{"RequestId": r.RequestID}})
	default:
		r.sendJSON(w, http.StatusOK, result)
	}
}

// WriteError sends a failure.
func (r Reply) WriteError(w http.ResponseWriter, e *Error) {
	detail := Doc{"Code": e.Code, "Message": e.Message}
	switch r.Protocol {
	case EC2:
		r.sendXML(w, e.Status, "Response", Doc{"Errors": Doc{"Error": detail}, "RequestID": r.RequestID})
	case Query:
		r.sendXML(w, e.Status, "ErrorResponse", Doc{"Error": detail, "RequestId": r.RequestID})
	default:
		w.Header().Set("X-Amzn-Errortype", e.Code)
		r.sendJSON(w, e.Status, Doc{"__type": e.Code, "message": e.Message})
	}
}

func (r Reply) sendXML(w http.ResponseWriter, status int, root string, body Doc) {
	member := "member"
	if r.Protocol == EC2 {
		member = "item"
	}
	out := bytes.NewBufferString(xml.Header)
	writeElement(out, root, member, body)
	r.send(w, status, "text/xml;charset=UTF-8", out.Bytes())
}

func (r Reply) sendJSON(w http.ResponseWriter, status int, body Doc) {
	out, err := json.Marshal(jsonValue(body))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	contentType := "application/x-amz-json-1.1"
	if r.Protocol == REST {
		contentType = "application/json"
	}
	r.send(w, status, contentType, out)
}

func (r Reply) send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Amzn-Requestid", r.RequestID)
	w.WriteHeader(status)
	_, _ = w.Write(body) // A caller that has hung up cannot be told.
}

func absent(value any) bool {
	switch value := value.(type) {
	case string:
		return value == ""
	case time.Time:
		return value.IsZero()
	case Doc:
		return value == nil
	}
	return value == nil
}

func writeElement(out *bytes.Buffer, name, member string, value any) {
	if absent(value) {
		return
	}
	out.WriteString("<" + name + ">")
	switch value := value.(type) {
	case Doc:
		for _, field := range slices.Sorted(maps.Keys(value)) {
			writeElement(out, field, member, value[field])
		}
	case string, Text:
		_ = xml.EscapeText(out, fmt.Append(nil, value)) // Writing to a buffer cannot fail.
	case time.Time:
		out.WriteString(value.UTC().Format("2006-01-02T15:04:05.000Z"))
	default:
		if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
			for _, element := range list.Seq2() {
				writeElement(out, member, member, element.Interface())
			}
		} else {
			fmt.Fprint(out, value)
		}
	}
	out.WriteString("</" + name + ">")
}

func jsonValue(value any) any {
	switch value := value.(type) {
	case Doc:
		object := map[string]any{}
		for name, field := range value {
			if !absent(field) {
				object[name] = jsonValue(field)
			}
		}
		return object
	case time.Time:
		return value.Unix()
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		elements := []any{}
		for _, element := range list.Seq2() {
			elements = append(elements, jsonValue(element.Interface()))
		}
		return elements
	}
	return value
}
