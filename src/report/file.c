#include "report/file.h"

#include "io/staged.h"
#include "report/model.h"

bool report_write(const struct tracefix_report *report, enum tracefix_format format, unsigned style,
                  const char *path, struct error *error)
{
    struct staged_file file = {0};
    char *text = tracefix_report_render(report, format, style);
    if (!text)
        return fail_memory(error);
    char *target = path_follow_links(path);
    bool ok = target ? staged_open(&file, target, &report->origin, error)
                     : fail_errno(error, "cannot write %s", path);
    ok = ok && staged_write(&file, slice_of(text), error) && staged_finish(&file, NULL, error) &&
         staged_publish(&file, error);
    staged_close(&file);
    free(text);
    free(target);
    return ok;
}
