// The bridge as a plugin of MeshLab 2020.09.
#include <common/interfaces.h>
#include <common/mlexception.h>

#include <QMessageBox>

#include "bridge.h"

static RichMesh layerPicker(const QString& name, MeshModel& layer, const MeshDocument& doc,
                            const QString& label, const QString& help)
{
    return RichMesh(name, &layer, const_cast<MeshDocument*>(&doc), label, help);
}

static int pickedId(const RichParameter& picker) { return picker.value().getMesh()->id(); }

class ShapeFilters : public QObject, public MeshFilterInterface {
    Q_OBJECT
    MESHLAB_PLUGIN_IID_EXPORTER(MESH_FILTER_INTERFACE_IID)
    Q_INTERFACES(MeshFilterInterface)

public:
    ShapeFilters()
    {
        actionList = bridge.menuActions();
        for (int id = 0; id < actionList.size(); ++id)
            typeList.append(id);
    }

    QString pluginName() const override { return "shapefilters"; }
    QString filterName(FilterIDType id) const override { return bridge.text(id, "title"); }
    QString filterInfo(FilterIDType id) const override { return bridge.text(id, "help"); }
    FilterClass getClass(QAction* action) override
    {
        return bridge.filterClass<MeshFilterInterface>(ID(action));
    }
    FILTER_ARITY filterArity(QAction*) const override { return VARIABLE; }
    int postCondition(QAction*) const override { return bridge.changed; }

    void initParameterSet(QAction* action, MeshDocument& doc, RichParameterList& dialog) override
    {
        bridge.fillDialog(ID(action), doc, dialog);
    }

    bool applyFilter(QAction* action, MeshDocument& doc, const RichParameterList& given,
                     vcg::CallBackPos*) override
    {
        FilterScript& script = *doc.filterHistory;
        const bool replayed = std::any_of(script.cbegin(), script.cend(),
                                          [&](const auto& step) { return &step.second == &given; });
        // A dialog records its filter before it runs.
        const bool recorded = !replayed && !script.isEmpty() && script.last().first == action->text() &&
                              !script.last().second.isEmpty();
        if (recorded)
            recordPickedLayers(script.last().second, doc);
        try {
            bridge.apply(ID(action), given, doc, [this](auto level, const auto& line) { Log(level, line); });
            return true;
        } catch (const Failure& failure) {
            errorMessage = Bridge::html(failure.reason);
        }
        if (recorded)
            script.removeLast();
        if (replayed)
            stopScript(action->text(), doc);
        return false;
    }

private:
    // A dialog records the layers that it offered at first, not those that were picked.
    static void recordPickedLayers(RichParameterList& step, MeshDocument& doc)
    {
        for (RichParameter& parameter : step)
            if (parameter.value().isMesh())
                static_cast<RichMesh&>(parameter).meshindex =
                    doc.meshList.indexOf(parameter.value().getMesh());
    }

    // A replay would go on to its next filter without a word. The application catches this exception.
    [[noreturn]] void stopScript(const QString& title, MeshDocument& doc)
    {
        doc.setBusy(false);
        Log(GLLogStream::SYSTEM, (title + " failed: " + errorMessage).toStdString());
        QMessageBox::warning(QApplication::activeWindow(), "Filter Failure",
                             "The script stopped at '" + title + "'.<br><br>" + errorMessage);
        throw MLException(errorMessage);
    }

    Bridge bridge{this};
};

#include "plugin.moc"
