package machine

import (
	"context"
	"encoding"
	"log/slog"
	"reflect"
)

func slogOverrides() map[string]any {
	log := func(l *slog.Logger, ctx context.Context, level slog.Level, message string, args ...any) {
		snapshotLogger(l).Log(ctx, level, message, args...)
	}
	logAttrs := func(l *slog.Logger, ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
		snapshotLogger(l).LogAttrs(ctx, level, message, attrs...)
	}
	overrides := map[string]any{
		"(*log/slog.Logger).Log":      log,
		"(*log/slog.Logger).LogAttrs": logAttrs,
		"(*log/slog.Logger).With":     loggerWith,
		"log/slog.Log": func(ctx context.Context, level slog.Level, message string, args ...any) {
			log(slog.Default(), ctx, level, message, args...)
		},
		"log/slog.LogAttrs": func(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
			logAttrs(slog.Default(), ctx, level, message, attrs...)
		},
		"log/slog.With": func(args ...any) *slog.Logger { return loggerWith(slog.Default(), args...) },
	}
	for name, level := range map[string]slog.Level{"Debug": slog.LevelDebug, "Info": slog.LevelInfo, "Warn": slog.LevelWarn, "Error": slog.LevelError} {
		overrides["(*log/slog.Logger)."+name] = func(l *slog.Logger, message string, args ...any) {
			log(l, context.Background(), level, message, args...)
		}
		overrides["(*log/slog.Logger)."+name+"Context"] = func(l *slog.Logger, ctx context.Context, message string, args ...any) {
			log(l, ctx, level, message, args...)
		}
		overrides["log/slog."+name] = func(message string, args ...any) { log(slog.Default(), context.Background(), level, message, args...) }
		overrides["log/slog."+name+"Context"] = func(ctx context.Context, message string, args ...any) {
			log(slog.Default(), ctx, level, message, args...)
		}
	}
	// A cell's own handler gets the true values, and may pass them on to one of these.
	overrideHandler[*slog.TextHandler](overrides, "(*log/slog.TextHandler).")
	overrideHandler[*slog.JSONHandler](overrides, "(*log/slog.JSONHandler).")
	return overrides
}

func overrideHandler[H slog.Handler](overrides map[string]any, prefix string) {
	overrides[prefix+"Handle"] = func(h H, ctx context.Context, r slog.Record) error { return snapshotHandler{h}.Handle(ctx, r) }
	overrides[prefix+"WithAttrs"] = func(h H, attrs []slog.Attr) slog.Handler { return snapshotHandler{h}.WithAttrs(attrs) }
}

func snapshotLogger(l *slog.Logger) *slog.Logger {
	if t := reflect.TypeOf(l.Handler()); t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "log/slog" {
		return slog.New(snapshotHandler{l.Handler()})
	}
	return l
}

func loggerWith(l *slog.Logger, args ...any) *slog.Logger {
	if len(args) == 0 {
		return l
	}
	return snapshotLogger(l).With(args...)
}

// A snapshotHandler gives one of package slog's own handlers snapshots of the values to log.
type snapshotHandler struct{ slog.Handler }

func (h snapshotHandler) Handle(ctx context.Context, r slog.Record) error {
	copied := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		copied.AddAttrs(h.snapshot(attr))
	}
	return h.Handler.Handle(ctx, copied)
}

func (h snapshotHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.Handler.WithAttrs(h.snapshots(attrs))
}

func (h snapshotHandler) snapshots(attrs []slog.Attr) []slog.Attr {
	copied := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		copied[i] = h.snapshot(attr)
	}
	return copied
}

func (h snapshotHandler) snapshot(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	if attr.Value.Kind() == slog.KindGroup {
		attr.Value = slog.GroupValue(h.snapshots(attr.Value.Group())...)
	}
	if attr.Value.Kind() != slog.KindAny {
		return attr
	}
	_, writesJSON := h.Handler.(*slog.JSONHandler)
	switch value := attr.Value.Any(); value.(type) {
	case error, encoding.TextMarshaler: // both formats use the method
	default:
		if writesJSON {
			attr.Value = slog.AnyValue(forJSON(value))
		} else {
			attr.Value = slog.AnyValue(asText.printed(value))
		}
	}
	return attr
}
