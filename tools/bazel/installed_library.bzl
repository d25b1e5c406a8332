"""A repository whose targets are libraries that pkg-config finds."""

def _pkg_config(ctx, *arguments):
    result = ctx.execute(["pkg-config"] + list(arguments))
    if result.return_code != 0:
        fail("pkg-config {} failed; build with ./bazelw, which installs environment.yml.\n{}".format(
            " ".join(arguments),
            result.stderr,
        ))
    return [word for word in result.stdout.strip().split(" ") if word]

def _installed_library_impl(ctx):
    # Boost has no pkg-config file, so one module locates the prefix that all libraries share.
    prefix = _pkg_config(ctx, "--variable=prefix", "fmt")[0]
    for header in ctx.attr.headers:
        ctx.symlink("{}/include/{}".format(prefix, header), "include/" + header)

    packages = {"": ["""cc_library(
    name = "headers",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = ["-L{0}/lib", "-Wl,-rpath,{0}/lib"],
)""".format(prefix)]}
    for label, libraries in ctx.attr.targets.items():
        package, name = label.split(":")
        linkopts = [flag for flag in libraries if flag.startswith("-l")]
        modules = [module for module in libraries if module not in linkopts]
        if modules:
            linkopts += _pkg_config(ctx, "--libs-only-l", *modules)
        packages.setdefault(package, []).append(
            'cc_library(name = "{}", linkopts = {}, deps = ["//:headers"])'.format(name, linkopts),
        )
    for package, rules in packages.items():
        ctx.file(
            "./{}/BUILD.bazel".format(package),
            "\n".join(['package(default_visibility = ["//visibility:public"])'] + rules),
        )

installed_library = repository_rule(
    implementation = _installed_library_impl,
    attrs = {
        "headers": attr.string_list(doc = "Files and folders under the prefix's include/."),
        "targets": attr.string_list_dict(doc = "From package:name to pkg-config modules or -l flags."),
    },
    environ = ["PATH", "PKG_CONFIG_PATH"],
)
