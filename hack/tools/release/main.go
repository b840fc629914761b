// Command release packs programs that are already built: into an image, with no
// container engine, and into archives. The same input gives the same bytes.
package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"
)

// A build says what is being packed.
type build struct {
	version, revision string
	unixTime          int64
}

func (b build) time() time.Time { return time.Unix(b.unixTime, 0).UTC() }

func main() {
	if newCommand().Execute() != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var b build
	root := &cobra.Command{Use: "release", SilenceUsage: true}
	root.PersistentFlags().StringVar(&b.version, "version", "", "ebb's version.")
	root.PersistentFlags().StringVar(&b.revision, "revision", "", "The commit.")
	root.PersistentFlags().Int64Var(&b.unixTime, "time", 0, "The time of every file, in seconds since 1970.")

	var dir, repository string
	image := &cobra.Command{
		Use:   "image FOLDER/linux_ARCH/PROGRAM...",
		Short: "Write an image archive for each architecture, and push them as one image",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, programs []string) error {
			return b.images(cmd.Context(), cmd.OutOrStdout(), programs, dir, repository)
		},
	}
	image.Flags().StringVar(&dir, "dir", ".", "Where to write the archives.")
	image.Flags().StringVar(&repository, "push", "", "A repository to push to, such as registry.example.com/ebb.")

	var baseURL string
	krew := &cobra.Command{
		Use:   "krew MANIFEST ARCHIVE...",
		Short: "Write the krew manifest of the kubectl plugin in these archives",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return b.krew(cmd.OutOrStdout(), args[0], baseURL, args[1:])
		},
	}
	krew.Flags().StringVar(&baseURL, "url", "", "Where the archives will be published.")

	root.AddCommand(image, krew, &cobra.Command{
		Use:   "archive FILE.tar.gz NAME=SOURCE...",
		Short: "Write an archive of files and folders, with checksums inside it and beside it",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return b.archive(cmd.OutOrStdout(), args[0], args[1:])
		},
	})
	return root
}
