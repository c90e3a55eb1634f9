package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/cases"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

var errInterrupted = errors.New("interrupted")

type runCmd struct {
	Cases      []string      `arg:"" optional:"" name:"case" help:"The cases to run, or \"all\"."`
	Length     time.Duration `default:"5s" help:"The length of one measured run. Cases derive their other times from it."`
	Rounds     int           `default:"3" help:"How many runs a median is taken over."`
	Quick      bool          `help:"Run one round of 1s, which shows that everything works, and little else."`
	Strict     bool          `help:"Fail if any check fails, and not only for a broken guarantee or a failed audit."`
	JSON       string        `placeholder:"FILE" help:"Also write the results to a file."`
	Charts     string        `placeholder:"DIR" type:"existingdir" help:"Also write the cases' charts to a folder, as SVG."`
	Dir        string        `default:"/var/tmp" type:"existingdir" help:"Where MySQL keeps its files. Use a real disk."`
	Stockshard string        `default:"bin/stockshard" help:"The binary to measure."`
	Against    string        `placeholder:"COMMIT" help:"The earlier commit that some cases compare with. Default: the first release."`
	Ghz        string        `default:"bin/ghz" help:"The ghz binary."`
}

// Validate is called by kong.
func (c *runCmd) Validate() error {
	switch {
	case c.Length < time.Second || c.Length > 10*time.Minute: // the event's holds must outlast a case
		return errors.New("--length must be from 1s to 10m")
	case c.Rounds < 1:
		return errors.New("--rounds must be at least 1")
	default:
		return nil
	}
}

func (c *runCmd) Run(ctx context.Context) error {
	chosen, err := cases.Choose(c.Cases)
	if err != nil {
		return err
	}
	report := &results.Report{Time: time.Now().UTC().Truncate(time.Second)}
	if c.JSON != "" { // a bad path should fail before the work, not after it
		f, err := os.OpenFile(c.JSON, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		f.Close()
	}
	debug.SetGCPercent(400) // the driver shares its cores with the servers, so it should collect garbage rarely
	err = c.measure(ctx, chosen, report)
	return errors.Join(err, c.save(report), report.Err(c.Strict))
}

func (c *runCmd) measure(ctx context.Context, chosen []cases.Case, report *results.Report) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	r, err := rig.Start(ctx, rig.Options{
		Stockshard: c.Stockshard, Ghz: c.Ghz, Rival: []string{self, "rival"}, Earlier: c.Against, Parent: c.Dir, Log: os.Stderr,
	})
	if err != nil {
		if ctx.Err() != nil {
			return errInterrupted
		}
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	scale := cases.Scale{Length: c.Length, Rounds: c.Rounds}
	if c.Quick {
		scale = cases.Scale{Length: time.Second, Rounds: 1}
	}
	if report.Setup, err = r.Describe(ctx); err != nil {
		return err
	}
	report.Setup = append(report.Setup, results.Fact{
		Name: "Scale", Value: fmt.Sprintf("runs of %s, medians of %d", scale.Length, scale.Rounds),
	})
	report.PrintSetup(os.Stdout)

	suite := cases.NewSuite(r, scale, os.Stderr)
	for _, chosen := range chosen {
		fmt.Fprintln(os.Stderr)
		result := suite.Run(ctx, chosen)
		if ctx.Err() != nil {
			return errInterrupted // an interrupted case's figures mean nothing
		}
		result.Print(os.Stdout)
		report.Cases = append(report.Cases, result)
		if err := c.draw(result.Charts); err != nil {
			return err
		}
	}
	return nil
}

func (c *runCmd) draw(charts []results.Chart) error {
	if c.Charts == "" {
		return nil
	}
	for _, chart := range charts {
		if err := os.WriteFile(filepath.Join(c.Charts, chart.Name+".svg"), chart.SVG(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// save leaves an earlier file alone if no case has finished.
func (c *runCmd) save(report *results.Report) error {
	if c.JSON == "" || len(report.Cases) == 0 {
		return nil
	}
	text, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(c.JSON, append(text, '\n'), 0o666)
}
