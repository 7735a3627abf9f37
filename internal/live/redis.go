package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
)

// Only a folder's owner serves Redis's protocol. It stops before it lets the folder go, so in a deploy the old and the
// new process can name the same address: the new one attaches, and starts to listen when it takes over.

// ServeRedis starts a server. Package ext/resp sets it, so that a program without that links no such server.
var ServeRedis func(session.Database, dsn.Config) (io.Closer, error)

var errNoRedis = errors.New(`DSN option redis needs its server in the program: add import _ "github.com/settdb/sett/ext/resp"`)

// A redisPlace is an address at which an engine is served. A process may open one data source name many times.
type redisPlace struct {
	engine  engine.ID
	address string
}

// A redisService runs on the first of the openers that have asked for its place.
type redisService struct {
	openers []*Owned
	server  io.Closer // nil if it could not be started again
}

var (
	redisMu       sync.Mutex
	redisServices = map[redisPlace]*redisService{}
)

func (o *Owned) redisPlace() redisPlace { return redisPlace{o.ID(), o.config.Redis.Address} }

// startRedis does nothing unless the data source name has the option.
func (o *Owned) startRedis() error {
	if o.config.Redis.Address == "" {
		return nil
	}
	redisMu.Lock()
	defer redisMu.Unlock()
	service := redisServices[o.redisPlace()]
	if service == nil {
		service = new(redisService)
	} else if ours, theirs := o.config.Redis.Password, service.openers[0].config.Redis.Password; ours != theirs && (ours == nil || theirs == nil || *ours != *theirs) {
		return fmt.Errorf("this process serves Redis's protocol at %s already, with another password", o.config.Redis.Address)
	}
	service.openers = append(service.openers, o)
	if service.server == nil {
		server, err := ServeRedis(service.openers[0].Database, service.openers[0].config)
		if err != nil {
			service.openers = service.openers[:len(service.openers)-1]
			return err
		}
		service.server = server
	}
	redisServices[o.redisPlace()] = service
	return nil
}

// stopRedis passes the place on to the next opener, if there is one. Clients must then connect again.
func (o *Owned) stopRedis() (err error) {
	if o.config.Redis.Address == "" {
		return nil
	}
	redisMu.Lock()
	defer redisMu.Unlock()
	service := redisServices[o.redisPlace()]
	if service == nil || !slices.Contains(service.openers, o) {
		return nil
	}
	if service.openers[0] == o && service.server != nil {
		err, service.server = service.server.Close(), nil
	}
	service.openers = slices.DeleteFunc(service.openers, func(opener *Owned) bool { return opener == o })
	if len(service.openers) == 0 {
		delete(redisServices, o.redisPlace())
	} else if next := service.openers[0]; service.server == nil {
		var startErr error
		service.server, startErr = ServeRedis(next.Database, next.config)
		err = errors.Join(err, startErr)
	}
	return err
}

func warnOfUnservedRedis(config dsn.Config) {
	if logger := config.Store.Logger; logger != nil && config.Redis.Address != "" {
		logger.LogAttrs(context.Background(), slog.LevelWarn, "another process owns the database, so this one serves Redis's protocol only once it takes over",
			slog.String("address", config.Redis.Address))
	}
}
