package planfile

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// field is one protobuf field. Plans are read field by field, not through
// generated code, because the two forks give some numbers different meanings.
type field struct {
	number  protowire.Number
	integer uint64
	bytes   []byte
	raw     []byte // tag and value as they were in the message
}

func (f field) text() string { return string(f.bytes) }

// decoder turns protobuf and msgpack into the model. It keeps the first error,
// after which it reads nothing, so that callers check once at the end.
type decoder struct {
	err       error
	tool      Tool
	values    int
	memory    *budget
	providers map[string]Provider
	msgpack   msgpackReader
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// spend counts n more values against the limit.
func (d *decoder) spend(n int) bool {
	if d.values += n; d.values > maxValues {
		d.fail(errTooMany)
	}
	return d.err == nil
}

// charge takes memory from the budget.
func (d *decoder) charge(bytes int) bool {
	d.fail(d.memory.charge(int64(bytes)))
	return d.err == nil
}

// fields iterates over the fields of a message.
func (d *decoder) fields(message []byte) func(func(field) bool) {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.spend(1) {
			number, kind, size := protowire.ConsumeField(message)
			if size < 0 {
				d.fail(protowire.ParseError(size))
				return
			}
			f := field{number: number, raw: message[:size]}
			_, _, tagSize := protowire.ConsumeTag(message)
			switch kind {
			case protowire.VarintType:
				f.integer, _ = protowire.ConsumeVarint(message[tagSize:])
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(message[tagSize:])
			}
			if !yield(f) {
				return
			}
			message = message[size:]
		}
	}
}

// get returns the last field of a message with the given number, as protobuf has it.
func (d *decoder) get(message []byte, number protowire.Number) (found field) {
	for f := range d.fields(message) {
		if f.number == number {
			found = f
		}
	}
	return found
}
