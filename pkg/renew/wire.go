package renew

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/encoding/protowire"
)

// This file splits a plan into its parts and joins them again, without interpreting them.
// A plan is a zip archive. Its member "tfplan" is protobuf, and the values in that are msgpack.

// The members of the archive.
const (
	planMember          = "tfplan"
	stateMember         = "tfstate"
	previousStateMember = "tfstate-prev"
	moduleMemberPrefix  = "tfconfig/m-"
)

// The field numbers of planfile.proto, on which Terraform and OpenTofu agree.
const (
	planVariable   = 2
	planChange     = 3
	planOutput     = 4
	planTarget     = 5
	planBackend    = 13
	planStateStore = 29
	planInvocation = 30

	resourceProvider        = 8
	resourceChange          = 9
	resourceAddress         = 13
	resourcePreviousAddress = 14

	outputChange     = 2
	invocationConfig = 4
	mapEntryValue    = 2

	changeAction = 1
	changeValue  = 2

	valueMsgpack = 1

	actionCreate = 1
	actionRead   = 2
)

// field is one field of a protobuf message.
type field struct {
	number protowire.Number
	// raw is the tag and the value, as they stand in the message.
	raw []byte
	// content is the value of a string, of bytes or of a nested message.
	content []byte
	integer uint64
}

type message []field

func parseMessage(data []byte) (fields message, err error) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		f := field{number: number, raw: data[:size]}
		_, _, tagSize := protowire.ConsumeTag(data)
		switch kind {
		case protowire.BytesType:
			f.content, _ = protowire.ConsumeBytes(data[tagSize:])
		case protowire.VarintType:
			f.integer, _ = protowire.ConsumeVarint(data[tagSize:])
		}
		fields, data = append(fields, f), data[size:]
	}
	return fields, nil
}

// last returns the field that counts where a number occurs several times.
func (m message) last(number protowire.Number) (found field) {
	for _, f := range m {
		if f.number == number {
			found = f
		}
	}
	return found
}

func (m message) bytes() (data []byte) {
	for _, f := range m {
		data = append(data, f.raw...)
	}
	return data
}

func bytesField(number protowire.Number, content []byte) field {
	raw := protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	return field{number: number, raw: raw, content: content}
}

func textField(number protowire.Number, text string) field { return bytesField(number, []byte(text)) }

func nestedField(number protowire.Number, fields ...field) field {
	return bytesField(number, message(fields).bytes())
}

func integerField(number protowire.Number, n uint64) field {
	return field{number: number, raw: protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), n), integer: n}
}

// The msgpack of a null and of a value that is known only after the apply.
var (
	packedNull    = []byte{0xc0}
	packedUnknown = []byte{0xd4, 0, 0}
)

// deferredRead returns the change that makes Terraform read a data source during the apply.
func deferredRead(address, provider string) field {
	return nestedField(planChange,
		textField(resourceProvider, provider),
		nestedField(resourceChange,
			integerField(changeAction, actionRead),
			nestedField(changeValue, bytesField(valueMsgpack, packedNull)),
			nestedField(changeValue, bytesField(valueMsgpack, packedUnknown))),
		textField(resourceAddress, address),
		textField(resourcePreviousAddress, address))
}

// splitPacked cuts msgpack into its items, each of which is a scalar or the head of an array or
// map. A head counts items, not bytes, so a string can be exchanged for one of another length.
func splitPacked(data []byte) (items [][]byte, err error) {
	source := bytes.NewReader(data)
	decoder := msgpack.NewDecoder(source)
	for start := 0; start < len(data); {
		switch code := data[start]; {
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			_, err = decoder.DecodeArrayLen()
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
			_, err = decoder.DecodeMapLen()
		default:
			err = decoder.Skip()
		}
		if err != nil {
			return nil, err
		}
		end := len(data) - source.Len()
		items, start = append(items, data[start:end]), end
	}
	return items, nil
}

func packedText(item []byte) (text string, isText bool) {
	isText = msgpcode.IsString(item[0]) && msgpack.Unmarshal(item, &text) == nil
	return text, isText
}

// archive is the members of a plan file, in their order.
type archive []*zip.File

func openArchive(file []byte) (archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("the plan is not a zip archive: %w", err)
	}
	return reader.File, nil
}

func (a archive) find(name string) *zip.File {
	if i := slices.IndexFunc(a, func(member *zip.File) bool { return member.Name == name }); i >= 0 {
		return a[i]
	}
	return nil
}

func (a archive) read(name string) ([]byte, error) {
	member := a.find(name)
	if member == nil {
		return nil, fmt.Errorf("the plan has no member %s", name)
	}
	return readMember(member)
}

func readMember(member *zip.File) ([]byte, error) {
	reader, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (a archive) plan() (message, error) {
	data, err := a.read(planMember)
	if err != nil {
		return nil, err
	}
	return parseMessage(data)
}

// with returns a plan file in which the given members are replaced or added. They are not
// compressed, since the file is read once and thrown away.
func (a archive) with(members map[string][]byte) ([]byte, error) {
	var file bytes.Buffer
	writer, left := zip.NewWriter(&file), maps.Clone(members)
	write := func(header zip.FileHeader) error {
		content, err := writer.CreateHeader(&header)
		if err == nil {
			_, err = content.Write(members[header.Name])
		}
		return err
	}
	var err error
	for _, member := range a {
		if _, replaced := members[member.Name]; replaced {
			// Up to Terraform 1.4, this time is the only record of when the plan was made.
			err = errors.Join(err, write(zip.FileHeader{Name: member.Name, Modified: member.Modified}))
			delete(left, member.Name)
		} else {
			err = errors.Join(err, writer.Copy(member))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		err = errors.Join(err, write(zip.FileHeader{Name: name}))
	}
	err = errors.Join(err, writer.Close())
	return file.Bytes(), err
}
