# The image and the release archives. They take every program in cmd/: those named
# kubectl-* are clients, which are left out of the image and also built for macOS.

host := $(shell go env GOHOSTOS)_$(shell go env GOHOSTARCH)
PLATFORMS ?= $(subst _,/,$(host))
DIST ?= dist
# Where the krew manifest says that the archives are.
DOWNLOAD_URL ?= https://$(MODULE)/releases/download/$(VERSION)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)

comma := ,
platforms := $(subst /,_,$(subst $(comma), ,$(PLATFORMS)))
image_platforms := $(or $(filter linux_%,$(platforms)),linux_$(lastword $(subst _, ,$(host))))
clients := $(filter kubectl-%,$(notdir $(PROGRAMS)))
servers := $(filter-out $(clients),$(notdir $(PROGRAMS)))
programs_for = $(addprefix bin/platforms/$1/,$(if $(filter linux_%,$1),$(servers)) $(clients))
packaged_chart = $(DIST)/ebb-$(VERSION:v%=%).tgz
release = bin/tools/release --version='$(VERSION)' --revision='$(shell git rev-parse HEAD 2>/dev/null)' --time='$(SOURCE_DATE_EPOCH)'

.PHONY: image chart dist

image: bin/tools/release $(foreach p,$(image_platforms),$(addprefix bin/platforms/$p/,$(servers))) ## Build the image into dist/, with no Docker. REPOSITORY=HOST/PATH also pushes it.
	@mkdir -p '$(DIST)'
	@$(release) image --dir='$(DIST)' --push='$(REPOSITORY)' $(filter bin/platforms/%,$^)

chart: bin/tools/helm ## Package the chart into dist/.
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) bin/tools/helm package manifests/charts/ebb \
		--version='$(VERSION:v%=%)' --app-version='$(VERSION)' --destination='$(DIST)'

dist: $(addprefix archive-,$(platforms)) ## Build release archives into dist/. PLATFORMS='linux/amd64 linux/arm64 darwin/arm64' builds those.
	@$(release) krew --url='$(DOWNLOAD_URL)' '$(DIST)/ebb.yaml' $(foreach p,$(platforms),'$(DIST)/ebb_$(VERSION)_$p.tar.gz')

$(foreach p,$(platforms),$(eval archive-$p: $(call programs_for,$p) $(if $(filter linux_%,$p),image)))
$(addprefix archive-,$(platforms)): archive-%: bin/tools/release chart
	@$(release) archive '$(DIST)/ebb_$(VERSION)_$*.tar.gz' \
		$(foreach program,$(call programs_for,$*),bin/$(notdir $(program))=$(program)) \
		$(if $(filter linux_%,$*),'image.tar=$(DIST)/ebb_$(VERSION)_$*_image.tar') \
		'$(notdir $(packaged_chart))=$(packaged_chart)' \
		$(foreach path,LICENSE README.md SECURITY.md docs $(addprefix manifests/,crds examples kubeadm plain),$(path)=$(path))

bin/platforms/$(host)/%: bin/%
	@mkdir -p $(@D) && ln -f $< $@

bin/platforms/%: FORCE
	GOOS=$(firstword $(subst _, ,$(*D))) GOARCH=$(lastword $(subst _, ,$(*D))) go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(*F)

bin/tools/release: FORCE
	@GOWORK=off go -C hack/tools build -ldflags=-w -o ../../$@ ./release
