package awstest

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
)

type reply struct {
	status int
	header http.Header
	body   []byte
}

// An object is a JSON object in a reply.
type object map[string]any

func newReply(status int, contentType string, body []byte) reply {
	return reply{status: status, header: http.Header{"Content-Type": {contentType}}, body: body}
}

func textReply(status int, text string) reply {
	return newReply(status, "text/plain", []byte(text))
}

func jsonReply(status int, v object) reply {
	return newReply(status, "application/json", v.encode())
}

func (o object) encode() []byte {
	data, err := json.Marshal(o)
	if err != nil {
		panic(err)
	}
	return data
}

func xmlReply(status int, text string) reply {
	return newReply(status, "text/xml", []byte(text))
}

// xmlf is Sprintf with each argument escaped as XML text.
func xmlf(format string, texts ...string) string {
	args := make([]any, len(texts))
	for i, text := range texts {
		var b strings.Builder
		xml.EscapeText(&b, []byte(text))
		args[i] = b.String()
	}
	return fmt.Sprintf(format, args...)
}

func hasForm(h http.Header) bool {
	return strings.HasPrefix(h.Get("Content-Type"), "application/x-www-form-urlencoded")
}

func (c *call) wantsJSON() bool { return c.Header.Get("Accept") == "application/json" }

// refuse returns an error in the format of the service that was called.
func (c *call) refuse(status int, code, message string) reply {
	blame := "Sender"
	if status >= 500 {
		blame = "Receiver"
	}
	switch c.Service {
	case STS, IAM:
		if c.wantsJSON() {
			return jsonReply(status,
				object{"Error": object{"Code": code, "Message": message, "Type": blame}, "RequestId": c.id})
		}
		return xmlReply(status, xmlf(`<ErrorResponse xmlns="`+stsNamespace+`">
  <Error><Type>%s</Type><Code>%s</Code><Message>%s</Message></Error>
  <RequestId>%s</RequestId>
</ErrorResponse>`, blame, code, message, c.id))
	case EC2:
		return xmlReply(status, xml.Header+xmlf(
			`<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors>`+
				`<RequestID>%s</RequestID></Response>`,
			code, message, c.id))
	case Container:
		return jsonReply(status, object{"code": code, "message": message})
	case IMDS:
		return textReply(status, message)
	}
	return typedError(status, code, object{"message": message})
}

// typedError is an error of the JSON services, which put its code in a header.
func typedError(status int, code string, body object) reply {
	rep := jsonReply(status, body)
	rep.header.Set("X-Amzn-Errortype", code)
	return rep
}
