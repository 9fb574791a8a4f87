package scene

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	cube   = "bpy.data.objects['Cube']"
	shader = "bpy.data.materials['Material'].node_tree.nodes['Principled BSDF']"
)

func TestEval(t *testing.T) { inEachBlender(t, testEval) }

func testEval(s *fixture) {
	s.run("values", evalValues)
	s.run("errors", evalErrors)
	s.run("wrong names", wrongNames)
	s.run("scene_changed", sceneChanged)
	s.run("rollback", rollback)
	s.run("undo", undo)
	s.run("changed", changedData)
	s.run("reading is not writing", readingIsNotWriting)
	s.run("what a rollback leaves", whatStays)
	s.run("a render in an eval", renderInEval)
	s.run("somebody else's Edit Mode", othersEditMode)
	s.run("the window's parts", windowParts)
	s.run("runaway", runaway)
	s.run("cancel and ping", cancelAndPing)
	s.run("large values", largeValues)
	s.run("concurrent calls", concurrentCalls)
	s.run("logic", logic)
}

func evalValues(s *fixture) {
	for code, want := range map[string]string{
		"x = 2\nx * 3":                      "6",
		"":                                  "null",
		"2 ** 70":                           "1180591620717411303424",
		"mcpSceneObj.name":                  `"Scene"`,
		cube + ".scale":                     "[1.0,1.0,1.0]",
		"Matrix.Identity(2)":                "[[1.0,0.0],[0.0,1.0]]",
		cube:                                `{"type":"Object","name":"Cube"}`,
		cube + ".color":                     "[1.0,1.0,1.0,1.0]",
		"bpy.data.lights":                   `[{"type":"PointLight","name":"Light"}]`,
		"{3, 1}":                            "[1,3]",
		"[(i for i in 'ab'), float('nan')]": `[["a","b"],"nan"]`,
		"{(1, 2): b'hi'}":                   `{"(1, 2)":{"base64":"aGk="}}`,
		`'é\u2028😀\ud800'`:                  "\"é\u2028😀?\"",
		"x = 2\nreturn x":                   "2",
		"return":                            "null",
		"for i in range(9):\n    try:\n        if i == 3: return i\n    except: pass\n0":            "3",
		"n: int = 1\ndef f():\n    global n\n    n += 1\nf()\nif n > 5: return 0\n[n for _ in 'a']": "[2]",
		"mcp_result(7)": "7",
	} {
		s.is(code, want)
	}
	for _, odd := range []string{`'é'`, `'"'`, `'\\'`, `'\n'`, `'","'`, `''`, "1"} {
		s.want(s.eval("['a'] * 200 + ["+odd+"]"), "result.[#,200]", "[201,"+s.eval(odd).Get("result").Raw+"]")
	}
	printed := s.eval("import sys\nprint('out')\nprint('err', file=sys.stderr)")
	s.want(printed, "[stdout,stderr]", `["out\n","err\n"]`)
	s.want(s.do("vantage_eval_json", args{"code": "mcp_result({'at': Vector((1, 2))})\n'not this'"}), "result", `{"at":[1.0,2.0]}`)
	for _, code := range []string{"1", "mcp_result(len)", "mcp_result(float('inf'))"} {
		s.fails(failure.ScriptError, "vantage_eval_json", args{"code": code})
	}
}

func evalErrors(s *fixture) {
	failed := s.evalFails("print('before')\ndef f():\n    return 1 / 0\nf()")
	s.want(failed, "[message,evidence.line,evidence.code,evidence.stdout]", `["ZeroDivisionError: division by zero",3,"return 1 / 0","before\n"]`)
	s.want(s.evalFails("if 0: return 1\n1 / 0"), "evidence.[line,called_from_lines]", "[2]")
	s.want(s.evalFails("x = 1\ny = ("), "evidence.line", "2")
	for _, code := range []string{
		"x", "raise SystemExit", "exit()", "input()", "raise KeyboardInterrupt", "def f(): f()\nf()", "a = []\na.append(a)\na",
		"'\x00'", strings.Repeat("(", 5000), "class A:\n    return 1", "import sys\nsys.stdout.close()\nprint(1)",
	} {
		s.evalFails(code)
	}
	s.fails(failure.InvalidArguments, "vantage_eval", args{"code": "1", "timeout": -1})
	s.fails(failure.TooLarge, "vantage_eval", args{"code": strings.Repeat("#", 64<<20)})
	s.is("1", "1")
}

func wrongNames(s *fixture) {
	for _, c := range []struct{ code, near, reference string }{
		{cube + ".locaton", "location", "types/Object"},
		{cube + ".locaton = 1", "location", "types/Object"},
		{"bpy.data.objects['Light'].energy = 5", "data.energy", "types/Object"},
		{"bpy.data.cameras[0].fov", "angle", "types/Camera"},
		{cube + ".location.lenght", "length", "values/Vector"},
		{"bpy.data.objects.nwe('a', None)", "new", "types/BlendDataObjects"},
		{"bpy.ops.mesh.primitive_cub_add()", "mesh.primitive_cube_add", "operators/mesh"},
		{"bpy.ops.mesh.primitive_cube_add(siz=1)", "size", "operators/mesh/primitive_cube_add"},
		{"mcpSceneObject", "mcpSceneObj", "index"},
		{"bpy.data.objects['cube']", "Cube", ""},
		{"[bpy.data.objects[name] for name in ['Light', 'camra']]", "Camera", ""},
		{"nodes = bpy.data.materials['Material'].node_tree.nodes\nnodes['Principled BSDF'].inputs['Roughnes']", "Roughness", ""},
		{"add = bpy.ops.mesh.primitive_cone_add\nadd(\n    vertexes=5)", "vertices", "operators/mesh/primitive_cone_add"},
		{"mcpSceneObj.cycles.smples", "samples", "types/CyclesRenderSettings"},
		{"bpy.data.lights[0].type = 'spot'", "SPOT", ""},
	} {
		failed := s.evalFails(c.code)
		s.want(failed, "evidence.near.0", c.near)
		if c.reference != "" {
			s.want(failed, "reference", referenceRoot+c.reference)
			s.do("vantage_reference", args{"uri": referenceRoot + c.reference})
		}
	}
	// Whichever name this version lacks, the hint is the other.
	for _, names := range [][2]string{{"Sheen", "Sheen Weight"}, {"Clearcoat", "Coat Weight"}, {"Emission", "Emission Color"}} {
		if s.eval("bpy.app.version < (4, 0)").Get("result").Bool() {
			names[0], names[1] = names[1], names[0]
		}
		failed := s.evalFails(shader + ".inputs['" + names[0] + "']")
		s.want(failed, `evidence.near.[0,#(=="Weight")]`, `["`+names[1]+`"]`)
	}
	for _, name := range []string{"sphere", "Plane", "Material"} {
		s.want(s.evalFails("bpy.data.objects['"+name+"'].location"), "evidence.[near,keys]", `[["Camera","Cube","Light"]]`)
	}
	s.holds(s.evalFails("(lambda: bpy.data.objects)()['cube']"), "next", "keys()")
	s.eval("mat = 1")
	s.want(s.evalFails("mat"), "next", "Names do not persist between evals: define or import mat in this code.")
}

func sceneChanged(s *fixture) {
	for _, code := range []string{
		"[o.name for o in mcpSceneObj.objects if o.type == 'MESH']",
		"import bpy, json\nfrom mathutils import Vector\nprint(json.dumps(len(bpy.data.objects)), Vector((1, 2)).length)",
		"names = []\nfor o in bpy.data.objects:\n    names.append(o.name.lower())\nsorted(names, key=len)",
		"counts = {}\ntotal = 0\nfor o in bpy.data.objects:\n    counts[o.type] = counts.get(o.type, 0) + 1\n    total += o.location.x\ncounts",
		"def far(o):\n    return o.matrix_world.to_translation().length\nmax(mcpSceneObj.objects, key=far).name",
		"import re\nbpy.context.view_layer.update()\n[o.name for o in bpy.data.objects if re.match('C', o.name)]",
		"list(map(float, " + cube + ".location.copy()))",
		"{name: getattr(" + cube + ", name) for name in ('name', 'type')}",
	} {
		if s.eval(code).Get("scene_changed").Bool() {
			s.Errorf("this only reads:\n%s", code)
		}
	}
	// Each of these does write, which the state of the scene confirms.
	const state = "str([(o.name, list(o.location), o.keys(), o.type == 'MESH' and (len(o.data.materials), list(o.data.vertices[0].co))) " +
		"for o in bpy.data.objects] + [mcpSceneObj.frame_current])"
	for _, code := range []string{
		"o['note'] = 1", "mcpSceneObj.frame_set(9)", "o.data.vertices.foreach_set('co', [2.0] * 24)", "o.location[0] = 5",
		"at = o.location\nat += Vector((1, 0, 0))", "at = []\nat = o.location\nat[0] = 4", "at = [o.location]\nat[0] += Vector((1, 0, 0))",
		"at = []\nfor at in [o.location]: at[1] = 3", "at = []\n(at := o.location)\nat[1] = 3", "[0 for o.location.x in [3]]",
		"o.copy()", "o.data.materials.append(None)", "setattr(o, 'name', 'x')", "len = o.copy\nlen()", "def f(len): len()\nf(o.copy)",
		"len(sorted([o], key=bpy.data.objects.remove))", "list(map(bpy.data.objects.remove, [o]))", "next(iter(o.copy, None))",
		"o = max([o], **{'key': bpy.data.objects.remove})", "import json\njson.dumps(o, default=bpy.data.objects.remove)",
		"getattr(o, 'copy')()", "o.__setattr__('name', 'x')", "exec('o.copy()')", "type('T', (), {'get': o.copy}).get()",
		"from bpy import ops\nops.object.delete()", "def wrap(f): return o\n@bpy.data.objects.remove\n@wrap\ndef f(): 0",
		"t = type\nlist(map(t, ['T'], [()], [{'get': o.copy}]))[0].get()",
		"type(*['T', (), {'get': o.copy}]).get()",
	} {
		before := s.eval(state).Get("result").Str
		if !s.eval("o = " + cube + "\n" + code).Get("scene_changed").Bool() {
			s.Fatalf("this writes:\n%s", code)
		}
		if s.eval(state).Get("result").Str == before {
			s.Errorf("this was meant to write:\n%s", code)
		}
		s.do("vantage_undo", nil)
		s.want(s.eval(state), "result", before)
	}
	// The proof goes by the names of methods, so these are all of Blender's that share one. Only a strip's split writes.
	s.is(`import sys
purity = sys.modules['vantage_bridge_launched.purity']
kinds = [getattr(bpy.types, name) for name in dir(bpy.types)]
sorted({f.identifier for k in kinds if hasattr(k, 'bl_rna') and k is not bpy.types.UILayout for f in k.bl_rna.functions}
    & purity.METHODS.union(purity.FUNCTIONS) - {'find', 'as_string', 'range'})`,
		`["evaluated_depsgraph_get","evaluated_get","get","hide_get","select_get","split","visible_get"]`)
	for _, arguments := range []string{"5, 'SOFT'", "*(5, 'SOFT')"} {
		s.want(s.eval("[s.split("+arguments+") for s in []]"), "scene_changed", "true")
	}
}

func rollback(s *fixture) {
	s.reset()
	s.eval(cube + ".location.x = 1")
	const unchanged = "[" + cube + ".location.x, len(bpy.data.objects), len(" + cube + ".data.vertices), bpy.context.mode]"
	for _, code := range []string{
		cube + ".location.x = 2\nbpy.ops.mesh.primitive_cone_add()",
		"bpy.data.objects.remove(" + cube + ")",
		"for x in range(3):\n    " + cube + ".location.x = x + 5\n    bpy.ops.ed.undo_push(message='mine')",
		"bpy.ops.object.mode_set(mode='EDIT')\nbpy.ops.mesh.subdivide()",
		cube + ".location.x = 2\nclass Odd(Exception):\n    def __str__(self): return self.why\nraise Odd",
	} {
		s.want(s.evalFails(code+"\n1 / 0"), "evidence.[rolled_back,scene_changed]", "[true,false]")
		s.is(unchanged, `[1.0,3,8,"OBJECT"]`)
	}

	s.eval("bpy.ops.object.mode_set(mode='EDIT')\nbpy.ops.mesh.subdivide()")
	s.want(s.evalFails("bpy.ops.mesh.subdivide()\n1 / 0"), "evidence.rolled_back", "true")
	s.is(unchanged, `[1.0,3,26,"EDIT_MESH"]`)
	s.eval("bpy.ops.object.mode_set(mode='OBJECT')")

	// Blender's own undo leaves these alone.
	s.want(s.evalFails("mcpSceneObj.cursor.location.x = 3\nmcpSceneObj.tool_settings.use_keyframe_insert_auto = True\n1 / 0"), "evidence.rolled_back", "true")
	s.is("[mcpSceneObj.cursor.location.x, mcpSceneObj.tool_settings.use_keyframe_insert_auto]", "[0.0,false]")
	const image = "bpy.data.images['paint']"
	s.eval("bpy.data.images.new('paint', 4, 4).use_fake_user = True")
	for _, c := range []struct{ code, want string }{
		{image + ".pixels[0] = 1", "[false,true]"},
		{image + ".pixels[1] = 1", `[true,true,["paint"]]`},
		{"bpy.data.images.remove(" + image + ")", "[false,true]"},
	} {
		s.want(s.evalFails(c.code+"\n1 / 0"), "evidence.[rolled_back,scene_changed,images_not_rolled_back]", c.want)
	}

	// Without a step to go back to, an undo would take earlier good work with it.
	s.eval("bpy.context.preferences.edit.undo_steps = 0\n" + cube + ".location.y = 7")
	s.want(s.evalFails(cube+".location.z = 8\n1 / 0"), "evidence.[rolled_back,scene_changed]", "[false,true]")
	s.fails(failure.Conflict, "vantage_undo", nil)
	s.is(cube+".location", "[1.0,7.0,8.0]")
	s.eval("bpy.context.preferences.edit.undo_steps = 32")
	s.want(s.evalFails("bpy.ops.wm.read_factory_settings(use_empty=True)\n1 / 0"), "evidence.rolled_back", "false")
}

func undo(s *fixture) {
	s.reset()
	s.fails(failure.Conflict, "vantage_undo", nil)
	for x := range 3 {
		s.eval(fmt.Sprintf("%s.location.x = %d", cube, x+1))
	}
	s.evalFails(cube + ".location.x = 9\n1 / 0")
	s.snapshot(cheapestSnapshot())
	s.holds(s.as("bob").fails(failure.Conflict, "vantage_undo", nil), "message", "another agent")
	for _, want := range []string{"2.0", "1.0", "0.0"} {
		s.do("vantage_undo", nil)
		s.is(cube+".matrix_world.translation.x", want)
	}
	s.fails(failure.Conflict, "vantage_undo", nil)
}

func runaway(s *fixture) {
	s.reset()
	for _, loop := range []string{
		"while True: pass",
		"while True:\n    try:\n        while True: pass\n    except: pass",
		"while True:\n    try:\n        while True: pass\n    finally: continue",
		"import contextlib\nwhile True:\n    with contextlib.suppress(BaseException):\n        while True: pass",
		"import time\ntime.sleep(3600)",
		"import itertools\nitertools.takewhile(lambda n: True, iter(int, 1))",
	} {
		failed := s.fails(failure.ScriptLimit, "vantage_eval", args{"code": cube + ".location.x = 5\n" + loop, "timeout": 0.1})
		s.want(failed, "evidence.rolled_back", "true")
	}
	s.fails(failure.TooLarge, "vantage_eval", args{"code": cube + ".location.x = 5\nwhile True: print('x' * 1_000_000)"})
	s.is(cube+".location.x", "0.0")
}

func cancelAndPing(s *fixture) {
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error)
	go func() {
		_, err := s.try(ctx, "vantage_eval", args{"code": cube + ".location.x = 5\nwhile True: pass", "timeout": 600})
		ended <- err
	}()
	s.until("ping sees the eval", func() bool { return s.do("vantage_ping", nil).Get("running.method").Str == "eval" })
	s.want(s.status(), "hosts.0.[state,running.method]", `["busy","eval"]`)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		s.Errorf("the cancelled call ended with %v", err)
	}
	s.is(cube+".location.x", "0.0")
}

func largeValues(s *fixture) {
	result := s.result("vantage_eval", args{"code": `print('é' * 2_000_000)` + "\n" + `'a"😀\n' * 1_000_000`})
	defer result.Release()
	want := strings.Repeat("a\"😀\n", 1_000_000)
	if file := result.Files["result"]; file == nil || file.Kind != spool.Text || file.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(want))) {
		s.Errorf("the text was stored as %+v", file)
	}
	if file := result.Files["stdout"]; file == nil || file.Bytes != 4_000_001 {
		s.Errorf("stdout was stored as %+v", file)
	}
	list := s.result("vantage_eval", args{"code": "list(range(500_000))"})
	defer list.Release()
	if data, _ := os.ReadFile(list.Files["result"].Path); gjson.GetBytes(data, "499999").Int() != 499_999 || list.Files["result"].Kind != spool.JSON {
		s.Errorf("the list was stored as %.100s", data)
	}
}

func concurrentCalls(s *fixture) {
	var all sync.WaitGroup
	for i := range 400 {
		all.Go(func() {
			result, err := s.as(fmt.Sprint("agent", i%7)).try(s.Context(), "vantage_eval", args{"code": fmt.Sprint(i, "+ 1")})
			if err != nil || gjson.GetBytes(result.Object, "result").Int() != int64(i+1) {
				s.Errorf("call %d: %v, %v", i, result, err)
			}
		})
	}
	all.Wait()
}

func logic(s *fixture) {
	s.reset()
	s.write("spin.py", "\ufeff"+strings.ReplaceAll(`class MyLogic:
    def __init__(self, sceneObj):
        self.scene, self.parts, self.ticks, self.hang = sceneObj, [sceneObj.objects["Cube"]], 0, False
    def update(self):
        self.ticks += len(self.scene.name + self.parts[0].name) > 0
        assert not self.hang, "broken"
`, "\n", "\r\n"))
	tool, call, err := s.prepare("vantage_open_script", args{"path": "spin.py"})
	if err != nil {
		s.Fatal(err)
	}
	s.write("spin.py", "raise Exception('changed after the owner saw it')")
	if _, err := tool.Run(s.Context(), call); err != nil {
		s.Fatal(err)
	}
	s.fails(failure.ScriptError, "vantage_open_script", args{"path": "spin.py"})
	s.evalFails(cube + ".location.x = 1\n1 / 0")
	ticks := s.eval("mcpLogic.ticks").Get("result").Int()
	s.until("the script goes on", func() bool { return s.eval("mcpLogic.ticks").Get("result").Int() > ticks+1 })

	s.eval("mcpLogic.hang = True")
	s.until("the status shows the failure", func() bool { return strings.Contains(s.status().Get("hosts.0.script.error").Str, "broken") })
	s.reset()
	s.is("mcpLogic", "null")

	s.write("wide.py", "\xff\xfex\x00")
	for _, path := range []string{"wide.py", "missing.py", "."} {
		s.fails(failure.InvalidArguments, "vantage_open_script", args{"path": path})
	}
}
