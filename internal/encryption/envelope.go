// Package encryption opens and writes the files that OpenTofu encrypts with its aes_gcm method.
//
// It needs no key provider and no cloud SDK. OpenTofu 1.10 and later hand the key of any provider to
// an external method, which is a program that the configuration names. So for one `tofu show`,
// TF_ENCRYPTION makes tfreplan the plan's method (settings.go):
//
//	tfreplan ──▶ tofu show ──key──▶ tfreplan __encryption ──the key, encrypted──▶ a private file
//
// That file is encrypted under a key of the run's own, which is only in memory and in the environment of
// that command. With the plan's key, tfreplan decrypts the plan and encrypts each copy of it.
package encryption

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// envelope is an encrypted file. Its meta tells the key provider which key it was.
type envelope struct {
	Meta    json.RawMessage `json:"meta"`
	Data    []byte          `json:"encrypted_data"`
	Version string          `json:"encryption_version"`
}

// Key is what aes_gcm encrypts with.
type Key struct {
	Secret []byte `json:"key"`
	// AAD is the method's additional authenticated data.
	AAD []byte `json:"aad"`
}

// NewKey returns a key that nobody else has.
func NewKey() Key {
	key := Key{Secret: make([]byte, 32)}
	_, _ = rand.Read(key.Secret) // it never fails
	return key
}

// gcm puts a random nonce in front of what it encrypts, as OpenTofu does.
func (k Key) gcm() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.Secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (k Key) encrypt(plain []byte) ([]byte, error) {
	gcm, err := k.gcm()
	if err != nil {
		return nil, err
	}
	return gcm.Seal(nil, nil, plain, k.AAD), nil
}

func (k Key) decrypt(encrypted []byte) ([]byte, error) {
	gcm, err := k.gcm()
	if err != nil {
		return nil, err
	}
	return gcm.Open(nil, nil, encrypted, k.AAD)
}

// Lock encrypts files as one that was opened was encrypted. A nil Lock leaves them plain.
type Lock struct {
	key Key
	envelope
}

// ErrWrongKey means that none of some keys opens a file.
var ErrWrongKey = errors.New("it is encrypted, and today's key does not open it. Give this step the passphrase, key and aad that it was planned with, in TF_ENCRYPTION, TF_VAR_* or -var. If they are the same, the file is damaged")

// Open decrypts a file with the first key that fits.
func Open(file []byte, keys ...Key) (plain []byte, _ *Lock, err error) {
	var e envelope
	if json.Unmarshal(file, &e) != nil {
		return nil, nil, errors.New("it is an encrypted file that was cut short or damaged. Fetch the whole file again")
	}
	for _, key := range keys {
		if plain, err = key.decrypt(e.Data); err == nil {
			e.Data = nil
			return plain, &Lock{key, e}, nil
		}
	}
	return nil, nil, ErrWrongKey
}

// Close returns the file that holds some content.
func (l *Lock) Close(plain []byte) (file []byte, err error) {
	if l == nil {
		return plain, nil
	}
	e := l.envelope
	if e.Data, err = l.key.encrypt(plain); err != nil {
		return nil, err
	}
	return json.Marshal(e)
}

// Command is the hidden command under which tfreplan is OpenTofu's external method.
const Command = "__encryption"

// runKeyVariable gives the command the run's own key.
const runKeyVariable = "ENCRYPTION_METHOD_KEY"

// Method speaks the protocol of an external method. Its arguments are one of these:
//
//	encrypt, decrypt  do so with the run's own key
//	tell DIR AAD      writes the key that OpenTofu has given it into DIR, and fails, since that is all we want
func Method(args []string, in io.Reader, out io.Writer) error {
	secret, err := hex.DecodeString(os.Getenv(runKeyVariable))
	if err != nil || len(secret) == 0 || len(args) == 0 {
		return errors.New("this command is for OpenTofu to run, as tfreplan tells it to")
	}
	own := Key{Secret: secret}
	var message struct {
		Key     []byte `json:"key,omitempty"`
		Payload []byte `json:"payload"`
	}
	_, err = io.WriteString(out, `{"magic":"OpenTofu-External-Encryption-Method","version":1}`+"\n")
	switch err = errors.Join(err, json.NewDecoder(in).Decode(&message)); {
	case err != nil:
	case args[0] == "tell" && len(args) == 3:
		told := Key{Secret: message.Key}
		err = json.Unmarshal([]byte(args[2]), &told.AAD)
		plain, _ := json.Marshal(told) // bytes always encode
		encrypted, failure := own.encrypt(plain)
		return cmp.Or(err, failure, os.WriteFile(filepath.Join(args[1], rand.Text()), encrypted, 0o600), errors.New("the key is passed on"))
	case args[0] == "encrypt":
		message.Payload, err = own.encrypt(message.Payload)
	default:
		message.Payload, err = own.decrypt(message.Payload)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(message)
}

// Told returns the keys that the method has written into a directory under this key.
func (k Key) Told(dir string) (keys []Key) {
	entries, _ := os.ReadDir(dir) // with none, the caller shows OpenTofu's own error
	for _, entry := range entries {
		var told Key
		encrypted, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if plain, err := k.decrypt(encrypted); err == nil && json.Unmarshal(plain, &told) == nil {
			keys = append(keys, told)
		}
	}
	return keys
}
