package planfile

// FileWriter names the attributes of a data source that writes a file when it is read.
type FileWriter struct {
	// Path holds the file's path, and Hash its SHA-256 in base64.
	Path, Hash string
}

var fileWriters = map[string]FileWriter{
	"archive_file": {Path: "output_path", Hash: "output_base64sha256"},
}

// FileWriterOf reports whether a type of data source writes a file, which planning again then overwrites.
func FileWriterOf(dataType string) (writer FileWriter, writes bool) {
	writer, writes = fileWriters[dataType]
	return writer, writes
}
