package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// newLogger spells levels as the original does, for the sake of log queries.
func newLogger(w io.Writer, format, verbosity string) (*slog.Logger, error) {
	var level slog.Level
	switch strings.ToLower(verbosity) {
	case "panic", "fatal":
		level = slog.LevelError + 1
	case "error":
		level = slog.LevelError
	case "warn", "warning":
		level = slog.LevelWarn
	case "info":
		level = slog.LevelInfo
	case "debug", "trace":
		level = slog.LevelDebug
	default:
		return nil, fmt.Errorf("invalid log level %q; use one of panic, fatal, error, warning, info, debug, trace", verbosity)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.LevelKey {
			switch attr.Value.Any() {
			case slog.LevelDebug:
				return slog.String(attr.Key, "debug")
			case slog.LevelInfo:
				return slog.String(attr.Key, "info")
			case slog.LevelWarn:
				return slog.String(attr.Key, "warning")
			case slog.LevelError:
				return slog.String(attr.Key, "error")
			}
		}
		return attr
	}}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	log := slog.New(slog.NewTextHandler(w, options))
	if format != "text" {
		log.Warn("unknown log format, so logging as text; use text or json", "format", format)
	}
	return log, nil
}
