package render

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestParseFrames(t *testing.T) {
	for value, want := range map[string]string{
		`7`: "[7]", `[3, 1, 3.0]`: "[1 3]", `"1-3"`: "[1 2 3]", `"1..3"`: "[1 2 3]", `"1-10x4"`: "[1 5 9]", `" 9, 1 - 2 "`: "[1 2 9]",
		`"-2--1"`: "[-2 -1]", `"-1-1"`: "[-1 0 1]", `"0010"`: "[10]", `null`: "[]",
		`"3-1"`: "ends before", `"1-3x0"`: "step of 0", `""`: "neither", `"1-"`: "neither", `1.5`: "neither", `"all"`: "neither",
		`[]`: "empty", `"1048575"`: "beyond", `"1-1000000"`: "may have 10000",
	} {
		frames, err := ParseFrames(gjson.Parse(value))
		if got := fmt.Sprint(frames, err); !strings.Contains(got, want) || (err == nil) != (want[0] == '[') {
			t.Errorf("%s gives %s, want %s", value, got, want)
		}
	}
}

func FuzzParseFrames(f *testing.F) {
	for _, seed := range []string{`"1-24"`, `"-5..5x2,9"`, `[1,2]`, `"1-9999999x9999999"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		frames, err := ParseFrames(gjson.Parse(value))
		if err != nil || frames == nil {
			return
		}
		if len(frames) > MaxPictures || !slices.IsSorted(frames) || frames[0] < -maxFrame || frames[len(frames)-1] > maxFrame {
			t.Fatalf("%q gives %d frames from %d", value, len(frames), frames[0])
		}
		list := strings.ReplaceAll(fmt.Sprint(frames), " ", ",")
		if again, err := ParseFrames(gjson.Parse(list)); !slices.Equal(frames, again) {
			t.Fatalf("%q gives %v, but that list gives %v, %v", value, frames, again, err)
		}
	})
}

func TestEachPictureGetsAFileOfItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "A", "_", "2", "/", "..", `\`, "#", "{", " ", ":", "é", strings.Repeat("𠀀", 40)}
	name := func() (text string) {
		for range 1 + random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 500 {
		copies := []Copy{{Checkpoint: name()}, {Checkpoint: name()}}
		pictures := Pictures(copies, []int{-1, 1, 2, 20000}, []string{name(), name(), name(), name()})
		taken, previews := map[string]bool{}, 0
		for _, picture := range pictures {
			file := strings.ToLower(picture.Name) + ".jpeg"
			if taken[file] || !filepath.IsLocal(file) || strings.ContainsAny(file, `/\:#{ `) || len(file) > 255 {
				t.Fatalf("%+v has no usable file of its own", picture)
			}
			if taken[file] = true; picture.Preview {
				previews++
			}
		}
		if len(pictures) != 32 || previews != MaxPreviews || !pictures[0].Preview || !pictures[31].Preview {
			t.Fatalf("%d pictures have %d previews", len(pictures), previews)
		}
	}
}

func TestACrashIsExplained(t *testing.T) {
	const harmless = "EGL Error (0x3009): EGL_BAD_MATCH\n"
	for _, test := range []struct{ engine, exit, output, want string }{
		{"CYCLES", "signal: killed", "Sample 3/16", "when memory runs out"},
		{"CYCLES", "signal: segmentation fault", "Calloc returns null: len=1600000000 in RenderResult", "ran out of memory"},
		{"CYCLES", "exit status 1", "OSError: [Errno 28] No space left on device", "is full"},
		{"BLENDER_EEVEE", "signal: aborted", "Couldn't find current GLX or EGL context.", "needs a graphics card"},
		{"BLENDER_EEVEE", "signal: segmentation fault", harmless + "Rendering 1 / 64 samples", "ended unexpectedly (signal: segmentation fault)"},
		{"CYCLES", "signal: aborted", harmless, "ended unexpectedly"},
	} {
		err := explainCrash(Event{Event: rendering, Engine: test.engine}, test.exit, test.output)
		_, needsGraphics := errors.AsType[NoGraphicsError](err)
		if !strings.Contains(err.Error(), test.want) || needsGraphics != strings.Contains(test.want, "graphics") {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}
