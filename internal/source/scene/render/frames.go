package render

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	// MaxPictures is the size of the largest job.
	MaxPictures = 10_000
	// maxFrame is Blender's limit, in both directions.
	maxFrame = 1_048_574
)

const frameRange = `^\s*(-?\d{1,7})(?:\s*(?:-|\.\.)\s*(-?\d{1,7})(?:\s*x\s*(\d{1,7}))?)?\s*$`

// ParseFrames reads a frame, a list of frames, or text such as "1-24", "1-100x10" or "1,5,20-30".
// It returns each frame once, in order, and none if the value is absent.
func ParseFrames(value gjson.Result) ([]int, error) {
	if value.Type == gjson.Null {
		return nil, nil
	}
	var parts []string
	for _, item := range value.Array() {
		parts = append(parts, strings.Split(item.String(), ",")...)
	}
	if len(parts) == 0 {
		return nil, wrongFrames("the list is empty")
	}
	pattern := regexp.MustCompile(frameRange)
	var frames []int
	for _, part := range parts {
		found := pattern.FindStringSubmatch(part)
		if found == nil {
			return nil, wrongFrames("%.40q is neither a frame nor a range", part)
		}
		first := numberOr(found[1], 0)
		last, step := numberOr(found[2], first), numberOr(found[3], 1)
		switch {
		case last < first:
			return nil, wrongFrames("%q ends before it starts", part)
		case step == 0:
			return nil, wrongFrames("%q has a step of 0", part)
		case first < -maxFrame || last > maxFrame:
			return nil, wrongFrames("%q is beyond Blender's last frame, %d", part, maxFrame)
		}
		if count := len(frames) + (last-first)/step + 1; count > MaxPictures {
			return nil, TooMany(count)
		}
		for frame := first; frame <= last; frame += step {
			frames = append(frames, frame)
		}
	}
	slices.Sort(frames)
	return slices.Compact(frames), nil
}

func numberOr(digits string, otherwise int) int {
	if number, err := strconv.Atoi(digits); err == nil {
		return number
	}
	return otherwise
}

func wrongFrames(format string, args ...any) error {
	return failure.New(failure.InvalidArguments, "frames: "+format, args...).
		WithNext(`Give a list such as [1, 12], or text such as "1-24", "1-100x10" or "1,5,20-30".`)
}

// TooMany is the failure for a job of more than MaxPictures.
func TooMany(pictures int) error {
	return failure.New(failure.TooLarge, "that makes %d pictures or more, and a job may have %d", pictures, MaxPictures).
		WithNext("Split it into several jobs.")
}
