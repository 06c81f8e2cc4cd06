#include "base/buffer.h"

#include <stdio.h>

#include "base/vector.h"

struct buffer buffer_aligned(size_t size)
{
    const size_t page = 4 * KIB;
    size_t capacity = (size + BUFFER_PADDING + page) / page * page;
    char *data = aligned_alloc(page, capacity);
    return (struct buffer){data, 0, data ? capacity : 0, !data};
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
    if (!buffer->failed &&
        !vector_grow(&buffer->data, &buffer->capacity, buffer->size + more + BUFFER_PADDING, 1))
        buffer->failed = true;
    return !buffer->failed;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, arguments);
    char *end = size < 0 ? NULL : buffer_reserve(buffer, (size_t)size);
    if (end)
        buffer->size += (size_t)vsnprintf(end, (size_t)size + 1, format, again);
    else
        buffer->failed = true;
    va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_repeat(struct buffer *buffer, const char *text, size_t times)
{
    while (times-- > 0)
        buffer_puts(buffer, text);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 0);
    if (!end || buffer->failed)
        return "";
    memset(end, 0, BUFFER_PADDING);
    return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
    /* A report can take hundreds of MB, so it is handed over and not copied. */
    char *text = !buffer->failed && buffer_reserve(buffer, 1)
                     ? realloc(buffer->data, buffer->size + 1)
                     : NULL;
    if (text) {
        text[buffer->size] = '\0';
        buffer->data = NULL;
    }
    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *string_printf(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return buffer_take(&text);
}
