#include "server/system/log.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "scheduler/codec/encode.h"
#include "server/system/clock.h"

static snug_log_level lowest_level = SNUG_LOG_INFO;

/* A pipe takes only short writes whole, so long lines of two threads could otherwise mix. */
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

void snug_log_set_level(snug_log_level level)
{
    lowest_level = level;
}

static void put_field(snug_text *line, const snug_log_field *field)
{
    snug_text_puts(line, ",");
    snug_json_string(line, field->key);
    snug_text_puts(line, ":");
    if (field->text != NULL)
        snug_json_string(line, field->text);
    else
        snug_text_printf(line, "%" PRId64, field->number);
}

static void write_line(snug_bytes line)
{
    pthread_mutex_lock(&writing);
    for (size_t done = 0; done < line.length;) {
        const ssize_t written = write(STDERR_FILENO, line.data + done, line.length - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            break;
    }
    pthread_mutex_unlock(&writing);
}

void snug_log_write(snug_log_level level, const char *message, const snug_log_field *fields,
                    size_t count)
{
    static const char *const names[] = { "debug", "info", "warning", "error" };
    if (level < lowest_level || level >= SNUG_LOG_OFF)
        return;
    SNUG_SCOPED(snug_text_release) snug_text line = { 0 };
    snug_text_puts(&line, "{\"time\":");
    snug_json_now(&line, 3);
    put_field(&line, &(snug_log_field){ "level", names[level] });
    put_field(&line, &(snug_log_field){ "msg", message });
    for (size_t i = 0; i < count; i++)
        if (fields[i].key != NULL)
            put_field(&line, &fields[i]);
    snug_text_puts(&line, "}\n");
    write_line(line.failed ? snug_bytes_of("{\"level\":\"error\",\"msg\":\"out of memory\"}\n")
                           : snug_text_bytes(&line));
}
