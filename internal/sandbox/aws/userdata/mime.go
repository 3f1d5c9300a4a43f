package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
)

// part is one leaf of a MIME message. User data that is not MIME is one part without a type.
type part struct{ mediaType, content string }

func readParts(data string) ([]part, error) {
	if unzipped, err := gzip.NewReader(strings.NewReader(data)); err == nil {
		plain, err := io.ReadAll(io.LimitReader(unzipped, 1<<20))
		if err != nil {
			return nil, err
		}
		data = string(plain)
	}
	message, err := mail.ReadMessage(strings.NewReader(data))
	if err != nil || message.Header.Get("Content-Type") == "" {
		return []part{{content: data}}, nil //nolint:nilerr // What has no MIME headers is a bare script or document.
	}
	return readEntity(message.Header, message.Body)
}

func readEntity(header interface{ Get(string) string }, body io.Reader) ([]part, error) {
	mediaType, attributes, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(mediaType, "multipart/") {
		if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		var content bytes.Buffer
		_, err := content.ReadFrom(body)
		return []part{{mediaType, content.String()}}, err
	}
	var parts []part
	reader := multipart.NewReader(body, attributes["boundary"])
	for {
		next, err := reader.NextPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		inner, err := readEntity(next.Header, next)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
}
