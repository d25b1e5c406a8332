"""Runs clang-tidy as Bazel actions, so that the disk cache serves unchanged files."""

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.files, "srcs"):
        return []
    contexts = [target[CcInfo].compilation_context] + [
        dep[CcInfo].compilation_context
        for dep in getattr(ctx.rule.attr, "implementation_deps", [])
    ]
    context = cc_common.merge_compilation_contexts(compilation_contexts = contexts)
    flags = ctx.actions.args()
    flags.add_all(ctx.var["clang_tidy_flags"].split(","))
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(contexts[0].local_defines, format_each = "-D%s")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    stamps = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("{}.tidy/{}".format(ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            command = 'stamp=$1; shift; "$@" 2>"$stamp" || { cat "$stamp"; exit 1; }',
            arguments = [stamp.path, ctx.var["clang_tidy"], "--quiet", source.path, "--", flags],
            mnemonic = "ClangTidy",
            progress_message = "clang-tidy " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
