package python

import (
	_ "embed"
	"sync"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"github.com/tetratelabs/wazero/api"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// zoneNames lists the zones of package time/tzdata, which has no way to list them. A test keeps it up to date.
//
//go:embed zones.txt
var zoneNames string

// zoneBuffersAt is an address that the guest does not use. While Python boots, the host notes there where the C library
// keeps the names of standard and daylight time, so that every copy of the image has the note.
const zoneBuffersAt = 512

// farthestYear stands for any year that C cannot hold. The guest's C library takes no error from the host, so zones.py looks for this.
const farthestYear = 2_000_000_000

// The monotonic clock counts from here. Interpreters do not keep its readings from the image.
var processStart = sync.OnceValue(time.Now)

// The members of C's struct tm, each of four bytes.
const (
	tmSecond = 4 * iota
	tmMinute
	tmHour
	tmDay
	tmMonth
	tmYear
	tmWeekday
	tmYearDay
	tmIsDaylight
	tmOffset
)

// clockCall returns nil for a function that is not about time.
func clockCall(name string) hostFunction {
	switch name {
	case "clock_time_get":
		return (*Interpreter).readClock
	case "clock_res_get":
		return func(p *Interpreter, args []uint64) int64 { p.put64(args[1], int64(time.Microsecond)); return 0 }
	case "emscripten_date_now":
		return func(*Interpreter, []uint64) int64 { return milliseconds(time.Now().UnixNano()) }
	case "emscripten_get_now":
		return func(*Interpreter, []uint64) int64 { return milliseconds(monotonic()) }
	case "_tzset_js":
		return (*Interpreter).describeLocalZone
	case "_gmtime_js":
		return func(p *Interpreter, args []uint64) int64 {
			return p.putTime(args[1], time.Unix(int64(args[0]), 0).UTC())
		}
	case "_localtime_js":
		return (*Interpreter).putLocalTime
	case "_timegm_js":
		return func(p *Interpreter, args []uint64) int64 { return p.normalizeTime(args[0], time.UTC) }
	case "_mktime_js":
		return func(p *Interpreter, args []uint64) int64 { return p.normalizeTime(args[0], p.zone) }
	}
	return nil
}

func milliseconds(nanoseconds int64) int64 { return int64(api.EncodeF64(float64(nanoseconds) / 1e6)) }

func monotonic() int64 { return int64(time.Since(processStart())) }

func (p *Interpreter) readClock(args []uint64) int64 {
	const realTime, monotonicTime = 0, 1
	switch uint32(args[0]) {
	case realTime:
		p.put64(args[2], time.Now().UnixNano())
	case monotonicTime:
		p.put64(args[2], monotonic())
	default:
		p.put64(args[2], int64(p.cpuUsed()))
	}
	return 0
}

// A period is a stretch of time in which a zone's clocks are not changed.
type period struct {
	Start    int64  `json:"start"`
	Name     string `json:"name"`
	Offset   int    `json:"offset"`
	Daylight bool   `json:"daylight"`
}

func periodAt(moment time.Time) period {
	name, offset := moment.Zone()
	return period{Name: name, Offset: offset, Daylight: moment.IsDST()}
}

// periods lists a zone's history and its future up to 2200. It is empty if there is no such zone.
func periods(zone string) (found []period) {
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "" || zone == "Local" {
		return nil
	}
	for moment := time.Date(1800, 1, 1, 0, 0, 0, 0, location); !moment.IsZero() && moment.Year() < 2200; {
		next := periodAt(moment)
		next.Start = moment.Unix()
		found = append(found, next)
		_, end := moment.ZoneBounds()
		if !end.IsZero() && !end.After(moment) {
			end = moment.Add(24 * time.Hour) // on the last day of a leap year, Go's bounds end too early
		}
		moment = end
	}
	return found
}

// localZones returns this year's standard and daylight time. They are equal where clocks do not change.
func localZones(local *time.Location) (standard, daylight period) {
	year := time.Now().Year()
	standard = periodAt(time.Date(year, time.January, 1, 0, 0, 0, 0, local))
	daylight = periodAt(time.Date(year, time.July, 1, 0, 0, 0, 0, local))
	if standard.Daylight {
		return daylight, standard
	}
	return standard, daylight
}

func (p *Interpreter) describeLocalZone(args []uint64) int64 {
	standard, daylight := localZones(p.zone)
	p.put32(args[0], -standard.Offset)
	p.put32(args[1], int(boolToInt(standard != daylight)))
	p.put32(zoneBuffersAt, int(args[2]))
	p.put32(zoneBuffersAt+4, int(args[3]))
	p.nameZone(false, standard.Name)
	p.nameZone(true, daylight.Name)
	return 0
}

func (p *Interpreter) nameZone(isDaylight bool, name string) {
	const maxName = 16
	p.putString(uint64(p.get32(zoneBuffersAt+4*uint64(boolToInt(isDaylight)))), name[:min(len(name), maxName)])
}

// setZone changes the script's local time, and returns its standard and daylight time. It returns nothing for an unknown zone.
func (p *Interpreter) setZone(name string) []byte {
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	p.zone = location
	standard, daylight := localZones(location)
	encoded, _ := rawjson.Marshal([]period{standard, daylight})
	return encoded
}

// putLocalTime also sets the name that the C library gives the time, as the zone may have had another name then.
func (p *Interpreter) putLocalTime(args []uint64) int64 {
	moment := time.Unix(int64(args[0]), 0).In(p.zone)
	p.nameZone(moment.IsDST(), periodAt(moment).Name)
	return p.putTime(args[1], moment)
}

func (p *Interpreter) putTime(tm uint64, moment time.Time) int64 {
	year := min(max(moment.Year(), -farthestYear), farthestYear)
	zone := periodAt(moment)
	for index, value := range [...]int{moment.Second(), moment.Minute(), moment.Hour(), moment.Day(), int(moment.Month()) - 1,
		year - 1900, int(moment.Weekday()), moment.YearDay() - 1, int(boolToInt(zone.Daylight)), zone.Offset} {
		p.put32(tm+4*uint64(index), value)
	}
	return 0
}

// normalizeTime is mktime: it puts the members into their ranges, and returns the Unix time.
func (p *Interpreter) normalizeTime(tm uint64, location *time.Location) int64 {
	member := func(offset uint64) int { return int(int32(p.get32(tm + offset))) }
	readIn := func(zone *time.Location) time.Time {
		return time.Date(member(tmYear)+1900, time.Month(member(tmMonth)+1), member(tmDay), member(tmHour), member(tmMinute), member(tmSecond), 0, zone)
	}
	moment := readIn(location)
	// A time that the clocks skipped comes out on the other side of the change from the offset that it was read with.
	wasSkipped := moment.Unix()+int64(periodAt(moment).Offset) != readIn(time.UTC).Unix()
	readAsDaylight := moment.IsDST() != wasSkipped
	if stated := member(tmIsDaylight); location != time.UTC && stated >= 0 && (stated > 0) != readAsDaylight {
		standard, daylight := localZones(location)
		shift := time.Duration(daylight.Offset-standard.Offset) * time.Second
		if stated > 0 {
			shift = -shift
		}
		moment = moment.Add(shift)
	}
	p.putTime(tm, moment)
	return moment.Unix()
}
