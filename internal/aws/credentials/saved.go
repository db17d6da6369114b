package credentials

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

// A refresh token works once. Of the programs that renew a login together, all
// but one are refused, and that one has rivalPatience to save the new login.
const (
	rivalPatience = time.Second
	rivalPoll     = 100 * time.Millisecond
)

// A savedLogin is a file that the AWS CLI leaves when someone logs in.
type savedLogin interface {
	// end says when the login expires, or which fields it lacks.
	end() (time.Time, error)
}

// fields are new values for a saved login. A key such as "a.b" names a field of
// a nested object, and an empty value changes nothing.
type fields map[string]string

// readLogin also returns the file's text.
func readLogin[T savedLogin](path string) (login T, data []byte, err error) {
	data, err = safefile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("you are not logged in")
	}
	if err == nil {
		err = decodeJSON(path, data, &login)
	}
	return login, data, err
}

// currentLogin reads a login and, if it is about to expire, renews and saves it.
// The file keeps all other fields, which the CLI needs, and its mode within mask.
func currentLogin[T savedLogin](ctx context.Context, log *slog.Logger, path string, mask fs.FileMode, renew func(context.Context, T) (fields, error)) (T, error) {
	login, old, err := readLogin[T](path)
	if err != nil {
		return login, err
	}
	end, err := login.end()
	if err != nil {
		return login, fmt.Errorf("%s %w", path, err)
	}
	if time.Until(end) > renewEarly {
		return login, nil
	}
	changes, err := renew(ctx, login)
	switch {
	case err == nil:
		renewed := trimBOM(old)
		for key, value := range changes {
			if value != "" {
				renewed = setField(renewed, key, value)
			}
		}
		// A login or a logout in the meantime is not undone.
		if holds(path, old) {
			if err := rewrite(path, renewed, mask); err != nil {
				log.Warn("could not save the renewed login; you may have to log in again", "error", err)
			}
		}
		err = decodeJSON(path, renewed, &login)
		return login, err
	case time.Until(end) > 0:
		return login, nil
	}
	for wait := rivalPatience; status(err)/100 == 4 && wait > 0 && ctx.Err() == nil; wait -= rivalPoll {
		if time.Sleep(rivalPoll); !holds(path, old) {
			return currentLogin(ctx, log, path, mask, renew)
		}
	}
	return login, fmt.Errorf("the login has expired and could not be renewed: %w", err)
}

func holds(path string, data []byte) bool {
	now, _ := safefile.Read(path)
	return bytes.Equal(now, data)
}

// rewrite replaces a file's contents atomically, through any link.
func rewrite(path string, data []byte, mask fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := safefile.Write(path, data, info.Mode()&mask); err != nil {
		return err
	}
	return restoreOwner(path, info)
}

// setField cannot fail, as object is JSON that has been decoded before.
func setField(object json.RawMessage, key, value string) json.RawMessage {
	var members map[string]json.RawMessage
	if _ = json.Unmarshal(object, &members); members == nil {
		members = map[string]json.RawMessage{}
	}
	if outer, inner, nested := strings.Cut(key, "."); nested {
		members[outer] = setField(members[outer], inner, value)
	} else {
		members[key], _ = json.Marshal(value)
	}
	object, _ = json.Marshal(members)
	return object
}

// inSeconds gives a saved login's text for the time n seconds from now.
func inSeconds(n int32) string {
	return time.Now().Add(time.Duration(n) * time.Second).UTC().Format(time.RFC3339)
}
